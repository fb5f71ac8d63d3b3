"""Records what Hugging Face transformers computes in f32, for test_accuracy.py.

The tests do not run this. It needs PyTorch and accelerate beside the packages of tests/requirements.txt:

    PYTHONPATH=tests python tests/reference/make_references.py [NAME...]

A name is that of a case in support/references.py or of a real model; without any, all are recorded.
SmolLM3 takes 13 GB of memory.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import family_mistakes
import numpy as np
import safetensors
import torch
import transformers
from transformers_models import kept_logits, load, load_random

from support import real_model, references
from support.families.family import Family
from support.hf_layout import Layout, hf_config, hf_tensors
from support.paths import REFERENCE_DIR
from support.shapes import Scales, Shape

MADE_WITH = f"transformers {transformers.__version__}, torch {torch.__version__}"
# Tokens that a prompt on llama.cpp's command line can spell, one for each character.
PRINTABLE = np.array([byte for byte in range(33, 127) if chr(byte) not in "h<"], np.int32)


def with_swapped_rows(shape: Shape, part: str, first: int) -> torch.nn.Module:
    """The two halves of the rows from `first` on change places."""
    model = load_random(shape)
    for name, matrix in model.named_parameters():
        if part in name:
            rows = matrix[..., first:, :]
            rows.copy_(rows.roll(rows.shape[-2] // 2, dims=-2))
    return model


def own_mistakes(shape: Shape) -> Iterator[tuple[str, torch.nn.Module]]:
    config = hf_config(shape)
    if shape.arch == "smollm3":
        yield "RoPE in all layers", load_random(shape, no_rope_layers=[1] * shape.layers)
        yield "NoPE a layer early", load_random(shape, no_rope_layers=[*config["no_rope_layers"][1:], 1])
    if shape.arch.startswith("granite"):
        for scale, usual in vars(Scales(1.0, 1.0, shape.head_size**-0.5, 1.0)).items():
            yield (
                f"{scale} scale",
                load_random(replace(shape, scales=replace(shape.scales, **{scale: usual}))),
            )
    if shape.arch in ("granitemoe", "phi3"):
        yield "up before gate", with_swapped_rows(shape, "gate_up_proj", 0)
    if shape.arch == "phi3":
        yield "values before keys", with_swapped_rows(shape, "qkv_proj", shape.heads * shape.head_size)
    if shape.rope_fraction < 1:
        yield "RoPE on the whole head", load_random(replace(shape, rope_fraction=1.0))
    if shape.arch == "phi3" and (rope := config.get("rope_scaling")):
        swapped = {"short_factor": rope["long_factor"], "long_factor": rope["short_factor"]}
        yield "LongRoPE's other factors", load_random(shape, rope_scaling=rope | swapped)
        yield "LongRoPE's magnitude", load_random(shape, rope_scaling=rope | {"attention_factor": 1.0})
    if shape.arch == "mistral3":
        yield "no position scale", load_random(replace(shape, position_scale=0.0))
        rope = {key: value for key, value in config["rope_parameters"].items() if "mscale" not in key}
        yield "YaRN's magnitude", load_random(shape, rope_parameters=rope)


def mistakes(shape: Shape) -> Iterator[tuple[str, torch.nn.Module]]:
    """The model as an engine would see it that got one thing wrong."""
    yield "RoPE base", load_random(replace(shape, rope_base=2 * shape.rope_base))
    yield from own_mistakes(shape)
    if (scaling := shape.rope_scaling) and scaling.kind != "longrope":
        yield "RoPE factor", load_random(replace(shape, rope_scaling=replace(scaling, factor=2)))
    norms = ("input_layernorm", "post_attention_layernorm", "model.norm", "q_norm", "k_norm")
    for part in ("q_proj.bias", "k_proj.bias", "v_proj.bias", *norms):
        model = load_random(shape)
        vectors = [vector for name, vector in model.named_parameters() if part in name]
        for vector in vectors:
            vector.fill_(part in norms)
        if vectors:
            yield part, model


def routing_margins(model: torch.nn.Module, shape: Shape, tokens: np.ndarray) -> np.ndarray:
    """For each position, the least by which a chosen expert's score beats that of one left out."""
    scores = []

    def record(router: torch.nn.Module, inputs: tuple, outputs: tuple) -> None:
        if shape.arch == "gemma4":  # its router gives probabilities
            scores.append(outputs[0].log())
        elif shape.arch == "lfm2moe":  # a sigmoid's slope is at most a quarter
            scores.append(4 * (outputs[0].sigmoid() + (0 if shape.plain_router else inputs[1])))
        else:
            scores.append(torch.nn.functional.linear(inputs[0], router.weight, getattr(router, "bias", None)))

    routers = [module for name, module in model.named_modules() if name.endswith((".gate", ".router"))]
    hooks = [router.register_forward_hook(record) for router in routers]
    kept_logits(model, tokens)
    for hook in hooks:
        hook.remove()
    best = torch.stack(scores).reshape(len(routers), len(tokens), -1).topk(shape.experts_used + 1).values
    return (best[..., -2] - best[..., -1]).amin(0).numpy()


def choose_tokens(model: torch.nn.Module, shape: Shape, printable: bool) -> np.ndarray:
    """Avoids near ties in routing, where the rounding of an f16 KV cache may rightly pick another expert."""
    rng = np.random.default_rng(0)
    tokens, redrawn = np.zeros(references.LENGTH, np.int32), np.arange(references.LENGTH)
    while len(redrawn):
        drawn = rng.integers(0, shape.vocab, len(redrawn), dtype=np.int32)
        tokens[redrawn] = PRINTABLE[drawn % len(PRINTABLE)] if printable else drawn
        if not shape.experts:
            break
        # A new token moves the scores of those after it, so only the first few are drawn again.
        redrawn = np.flatnonzero(routing_margins(model, shape, tokens) < references.tolerance(shape) / 2)[:4]
    return tokens


def check_layout(shape: Shape, layout: Layout, tokens: np.ndarray, logits: np.ndarray) -> None:
    """transformers reads the layout as the same model, and itself saves those names."""
    model = load_random(shape, layout)
    np.testing.assert_allclose(kept_logits(model, tokens), logits, rtol=0, atol=1e-5)
    if isinstance(shape, Family):  # whose published tensors it reads, but saves in other ways
        return
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, save_original_format=not layout.modern)
        with safetensors.safe_open(Path(folder) / "model.safetensors", "pt") as saved:
            unknown = {name for name, _, _ in hf_tensors(shape, "f32", layout)} - set(saved.keys())
    assert not unknown, (layout, unknown)


def record_random(name: str, shape: Shape) -> None:
    right = load_random(shape)
    tokens = choose_tokens(right, shape, printable=name in references.LLAMA_CPP_CASES)
    logits = kept_logits(right, tokens)
    for layout in references.other_layouts(name):
        check_layout(shape, layout, tokens, logits)
    wrong = family_mistakes.mistakes(shape, right) if isinstance(shape, Family) else mistakes(shape)
    errors = {what: np.abs(kept_logits(model, tokens) - logits).max() for what, model in wrong}
    mildest = min(errors, key=errors.get)
    print(f"{name}: the mildest of {len(errors)} mistakes, {mildest}, moves a logit by {errors[mildest]:.2f}")
    hidden = {what: error for what, error in errors.items() if not error > 10 * references.tolerance(shape)}
    assert not hidden, hidden
    np.savez_compressed(
        REFERENCE_DIR / f"{name}.npz",
        tokens=tokens,
        logits=logits.astype(np.float16),
        weights_checksum=references.weights_checksum(shape),
        made_with=MADE_WITH,
    )


def record_real(name: str) -> None:
    folder = real_model.download(name)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    tokens = tokenizer.encode(references.PASSAGE.read_text(encoding="utf-8"), add_special_tokens=False)
    length = references.LARGE_LENGTH if name in references.LARGE_REFERENCES else len(tokens)
    output = load(folder)(torch.tensor([tokens[:length]]), output_hidden_states=True)
    logits, hidden = output.logits[0].numpy(), output.hidden_states[-1][0].numpy().astype(np.float16)

    rebuilt = references.rebuild_logits(hidden, folder)
    divergence = references.mean_kl_divergence(logits, rebuilt)
    print(f"{name}: {length} tokens, rebuilt with a mean KL divergence of {divergence:.1e}")
    assert divergence < 1e-6
    assert references.top_token_agreement(logits, rebuilt) == 1
    path = references.LARGE_REFERENCES.get(name, references.REAL_REFERENCE)
    np.savez_compressed(path, tokens=np.int32(tokens), hidden=hidden, made_with=MADE_WITH)


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad():
        for name in sys.argv[1:] or [*references.CASES, real_model.SMOLLM2, *references.LARGE_REFERENCES]:
            if name in references.CASES:
                record_random(name, references.CASES[name])
            else:
                record_real(name)


if __name__ == "__main__":
    main()
