"""Trains a tiny Qwen3.5 and its draft head on docs/*.md, since a random head never guesses right.

It takes about four minutes on one core, and needs PyTorch beside the packages of tests/requirements.txt:

    PYTHONPATH=tests python tests/bench/train_draft_head.py FOLDER

FOLDER becomes a Hugging Face model, with held-out openings to prompt it with in openings.json.
FOLDER-headless gets the same model without the head.
"""

import argparse
import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import tokenizers
import torch
import transformers
from torch.nn.functional import cross_entropy

from reference.draft_head import Cache, DraftHead, chain, load_head
from support import vocabulary
from support.families.qwen35 import Qwen35
from support.paths import ROOT
from support.random_model import write_hf

DOCS = ROOT / "docs"
SHAPE = Qwen35(
    *("qwen35", 128, 256, 8, 4, 2, 32, 1024),
    tied=True,
    context=2048,
    rope_base=10000,
    key_heads=2,
    value_heads=2,
    state_size=32,
)
WINDOW = 128  # tokens of one example
BATCH = 4
OPENING = 12  # tokens
TEMPERATURE = 0.8
TOP_K = 40


def read_docs() -> tuple[str, list[str]]:
    """The text to train on, and the paragraphs of prose that are held out of it."""
    paragraphs = "\n".join(path.read_text("utf-8") for path in sorted(DOCS.glob("*.md"))).split("\n\n")
    held_out = [paragraph for paragraph in paragraphs if paragraph[:1].isalpha() and len(paragraph) > 100][
        ::8
    ]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph not in held_out), held_out


def train_tokenizer(text: str) -> tokenizers.Tokenizer:
    usual = tokenizers.Tokenizer.from_str(json.dumps(vocabulary.tokenizer_json(SHAPE.vocab, is_llama=False)))
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    for part in ("normalizer", "pre_tokenizer", "decoder"):
        setattr(tokenizer, part, getattr(usual, part))
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=SHAPE.vocab - len(vocabulary.SPECIALS),
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([text], trainer)
    tokenizer.add_special_tokens(list(vocabulary.SPECIALS))
    return tokenizer


def windows(tokens: torch.Tensor, count: int, length: int) -> torch.Tensor:
    return tokens[torch.randint(len(tokens) - length, (count, 1)) + torch.arange(length)]


def fit(name: str, module: torch.nn.Module, steps: int, loss_of_batch: Callable[[], torch.Tensor]) -> None:
    matrices = [values for values in module.parameters() if values.ndim == 2]
    others = [values for values in module.parameters() if values.ndim != 2]
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": others, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, lr=3e-3, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 50, 1, 2 * (1 - step / steps))
    )
    losses = []
    for step in range(1, steps + 1):
        loss = loss_of_batch()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.item())
        if step % 200 == 0 or step == steps:
            mean = torch.tensor(losses[-100:]).mean()
            print(f"{name}, step {step}: loss {mean:.3f} after {time.process_time():.0f} s", flush=True)


def text_loss(model: torch.nn.Module, tokens: torch.Tensor) -> torch.Tensor:
    return cross_entropy(model(tokens[:, :-1], use_cache=False).logits.flatten(0, 1), tokens[:, 1:].flatten())


def pick(logits: torch.Tensor, numbers: torch.Tensor, temperature: float) -> torch.Tensor:
    """As Bramble's sampler: each of `numbers`, in [0, 1), falls on the candidates laid out best first."""
    if not temperature:
        return logits.argmax(-1)
    scores, candidates = logits.topk(TOP_K)
    ends = (scores / temperature).softmax(-1).cumsum(-1)
    return candidates.gather(-1, (ends[..., :-1] <= numbers[..., None]).sum(-1, keepdim=True))[..., 0]


@torch.no_grad()
def generate(model: torch.nn.Module, openings: torch.Tensor, temperature: float) -> tuple[torch.Tensor, ...]:
    """Tokens [texts][WINDOW], the model's state at each, and the random number that picked each."""
    cache = transformers.DynamicCache(config=model.config)
    numbers = torch.rand(len(openings), WINDOW)
    tokens, states = [openings], [model.model(openings, cache=cache).last_hidden_state]
    for position in range(openings.shape[1], WINDOW):
        tokens.append(pick(model.lm_head(states[-1][:, -1]), numbers[:, position], temperature)[:, None])
        states.append(model.model(tokens[-1], cache=cache).last_hidden_state)
    return torch.cat(tokens, dim=1), torch.cat(states, dim=1), numbers


def guesses(head: DraftHead, embedded: torch.Tensor, states: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """From every position t at once, the head's states that stand in for the model's at t + 1 and t + 2."""
    cache, count = Cache(), states.shape[1] - 2
    first = head(embedded[:, 1:-1], states[:, :-2], cache=cache)
    # A second guess sees the true pairs up to its first guess, and itself.
    visible = torch.cat([torch.ones(count, count).tril(), torch.eye(count)], dim=1).bool()
    return first, head(embedded[:, 2:], first, 1, visible, cache)


def distil(model: torch.nn.Module, corpus: torch.Tensor, steps: int) -> DraftHead:
    """The head learns the model's distributions, on the model's own text as it will meet them."""
    written = [generate(model, windows(corpus, 128, OPENING), TEMPERATURE) for _ in range(6)]
    tokens, states, _ = (torch.cat(parts) for parts in zip(*written, strict=True))
    head = DraftHead(model.model)

    def loss_of_batch() -> torch.Tensor:
        rows = torch.randint(len(tokens), (BATCH,))
        first, second = guesses(head, model.model.embed_tokens(tokens[rows]), states[rows])
        wanted = model.lm_head(states[rows]).log_softmax(-1)
        return (2 * divergence(wanted[:, 1:-1], first) + divergence(wanted[:, 2:], second)) / 3

    def divergence(wanted: torch.Tensor, guessed: torch.Tensor) -> torch.Tensor:
        return (wanted.exp() * (wanted - model.lm_head(guessed).log_softmax(-1))).sum(-1).mean()

    fit("head", head, steps, loss_of_batch)
    return head


def report(model: torch.nn.Module, head: DraftHead, openings: torch.Tensor, temperature: float) -> None:
    tokens, states, numbers = generate(model, openings, temperature)
    embedded = model.model.embed_tokens(tokens)
    guessed = guesses(head, embedded, states)
    last = torch.stack([outputs[:, -1] for outputs in guessed], dim=1)
    torch.testing.assert_close(last, chain(head, embedded[:, 1:], states[:, :-2]), rtol=0, atol=1e-3)

    def right(depth: int) -> torch.Tensor:
        """Drafts start at the opening's last state. That from t guesses token t + 2 + depth."""
        targets = slice(OPENING + 1 + depth, WINDOW - 1 + depth)
        logits = model.lm_head(guessed[depth][:, OPENING - 1 : -1])
        return pick(logits, numbers[:, targets], temperature) == tokens[:, targets]

    first, second = right(0), right(1)
    print(
        f"Temperature {temperature}: of {first.numel()} first guesses {first.float().mean():.1%} are right,",
        f"and after those {second[first].float().mean():.1%} of second guesses",
    )


def save(folder: Path, model: torch.nn.Module, head: DraftHead) -> None:
    weights = model.model.state_dict(prefix="model.")
    headless = shutil.copytree(folder, Path(f"{folder}-headless"), dirs_exist_ok=True)
    for place, tensors in ((headless, weights), (folder, weights | head.state_dict(prefix="mtp."))):
        safetensors.torch.save_file(tensors, place / "model.safetensors", {"format": "pt"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model-steps", type=int, default=800)
    parser.add_argument("--head-steps", type=int, default=1200)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # the delta nets' decays underflow, which is slow
    transformers.logging.set_verbosity_error()

    text, held_out = read_docs()
    tokenizer = train_tokenizer(text)
    corpus, unseen = (torch.tensor(tokenizer.encode(part).ids) for part in (text, "\n\n".join(held_out)))
    openings = [tokenizer.encode(paragraph).ids[:OPENING] for paragraph in held_out]
    write_hf(args.folder, SHAPE, "f32")  # for its settings; the weights and the tokenizer are replaced
    tokenizer.save(str(args.folder / "tokenizer.json"))
    (args.folder / "openings.json").write_text(json.dumps(tokenizer.decode_batch(openings), indent=1))

    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.from_pretrained(args.folder)
    )
    for name, values in model.named_parameters():
        if name.endswith("dt_bias"):
            torch.nn.init.constant_(values, -4)  # with transformers' 1, a delta net forgets at once
    fit("model", model, args.model_steps, lambda: text_loss(model, windows(corpus, BATCH, WINDOW + 1)))
    model.eval().requires_grad_(False)
    loss = text_loss(model, unseen.unfold(0, WINDOW + 1, WINDOW))
    print(f"Trained on {len(corpus)} tokens. The loss on {len(unseen)} held-out ones is {loss:.3f}")
    save(args.folder, model, distil(model, corpus, args.head_steps))

    head = load_head(model.model, args.folder).requires_grad_(False)
    report(model, head, torch.tensor(openings), 0)
    report(model, head, torch.tensor(openings * 4), TEMPERATURE)


if __name__ == "__main__":
    main()
