"""Records what Hugging Face transformers computes in f32, for test_accuracy.py.

The tests do not run this. It needs PyTorch beside the packages of tests/requirements.txt:

    PYTHONPATH=tests python tests/reference/make_references.py
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers

from support import real_model, references
from support.paths import REFERENCE_DIR
from support.random_model import write_hf
from support.shapes import Shape

MADE_WITH = f"transformers {transformers.__version__}, torch {torch.__version__}"


def load(folder: Path) -> torch.nn.Module:
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )


def load_random(shape: Shape) -> torch.nn.Module:
    with tempfile.TemporaryDirectory() as folder:
        return load(write_hf(Path(folder), shape, "f32"))


def kept_logits(model: torch.nn.Module, tokens: np.ndarray) -> np.ndarray:
    return model(torch.tensor(tokens[None], dtype=torch.long)).logits[0, references.KEPT_POSITIONS].numpy()


def mistakes(shape: Shape) -> Iterator[tuple[str, torch.nn.Module]]:
    """The model as an engine would see it that got one thing wrong."""
    yield "RoPE base", load_random(replace(shape, rope_base=2 * shape.rope_base))
    if scaling := shape.rope_scaling:
        yield "RoPE factor", load_random(replace(shape, rope_scaling=replace(scaling, factor=2)))
    norms = ("input_layernorm", "post_attention_layernorm", "model.norm", "q_norm", "k_norm")
    for part in ("q_proj.bias", "k_proj.bias", "v_proj.bias", *norms):
        model = load_random(shape)
        vectors = [vector for name, vector in model.named_parameters() if part in name]
        for vector in vectors:
            vector.fill_(part in norms)
        if vectors:
            yield part, model


def routing_margin(model: torch.nn.Module, shape: Shape, tokens: np.ndarray) -> float:
    """The least by which a chosen expert's score beats that of one left out."""
    output = model(torch.tensor(tokens[None], dtype=torch.long), output_router_logits=True)
    best = torch.cat(output.router_logits).topk(shape.experts_used + 1).values
    return float((best[:, -2] - best[:, -1]).min())


def choose_tokens(model: torch.nn.Module, shape: Shape) -> np.ndarray:
    """Avoids near ties in routing, where the rounding of an f16 KV cache may rightly pick another expert."""
    rng = np.random.default_rng(0)
    while True:
        tokens = rng.integers(0, shape.vocab, references.LENGTH, dtype=np.int32)
        if not shape.experts or routing_margin(model, shape, tokens) > 3e-3:
            return tokens


def record_random(name: str, shape: Shape) -> None:
    right = load_random(shape)
    tokens = choose_tokens(right, shape)
    logits = kept_logits(right, tokens)
    errors = {what: np.abs(kept_logits(model, tokens) - logits).max() for what, model in mistakes(shape)}
    mildest = min(errors, key=errors.get)
    print(f"{name}: the mildest mistake, {mildest}, moves a logit by {errors[mildest]:.2f}")
    assert errors[mildest] > 10 * references.TOLERANCE
    np.savez_compressed(
        REFERENCE_DIR / f"{name}.npz",
        tokens=tokens,
        logits=logits.astype(np.float16),
        weights_checksum=references.weights_checksum(shape),
        made_with=MADE_WITH,
    )


def record_real() -> None:
    folder = real_model.download()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    tokens = tokenizer.encode(references.PASSAGE.read_text(encoding="utf-8"), add_special_tokens=False)
    model = load(folder)
    output = model(torch.tensor([tokens]), output_hidden_states=True)
    logits, hidden = output.logits[0].numpy(), output.hidden_states[-1][0].numpy().astype(np.float16)

    rebuilt = references.rebuild_logits(hidden, model.get_input_embeddings().weight.numpy())
    divergence = references.mean_kl_divergence(logits, rebuilt)
    print(f"{real_model.SMOLLM2}: {len(tokens)} tokens, rebuilt with a mean KL divergence of {divergence:.1e}")
    assert divergence < 1e-6
    assert references.top_token_agreement(logits, rebuilt) == 1
    np.savez_compressed(
        references.REAL_REFERENCE, tokens=np.int32(tokens), hidden=hidden, made_with=MADE_WITH
    )


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad():
        for name, shape in references.CASES.items():
            record_random(name, shape)
        record_real()


if __name__ == "__main__":
    main()
