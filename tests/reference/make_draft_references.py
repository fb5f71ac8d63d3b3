"""Records three chained guesses of the random Qwen3.5 models' draft heads, as draft_head.py computes them.

The tests do not run this. It needs PyTorch and accelerate beside the packages of tests/requirements.txt:

    PYTHONPATH=tests python tests/reference/make_draft_references.py

The model has read tokens[:-3]. Guess 0 reads tokens[-3] with the model's last state, and guesses 1 and 2 read
the last two tokens, each with the head's state from the guess before. `logits` is [3][vocab].
"""

import copy
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import transformers
from draft_head import DraftHead, chain, load_head
from make_references import MADE_WITH, PRINTABLE
from transformers_models import load

from support import references
from support.families.qwen35 import Qwen35
from support.random_model import write_hf

LENGTH = 24
GUESSES = 3


def inputs(text: torch.nn.Module, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return text.embed_tokens(tokens[:, 1:]), text(tokens[:, :-GUESSES]).last_hidden_state


def unnormed(module: torch.nn.Module) -> torch.nn.Module:
    module = copy.deepcopy(module)
    module.norm = torch.nn.Identity()
    return module


def mistakes(
    text: torch.nn.Module, head: DraftHead, tokens: torch.Tensor
) -> Iterator[tuple[str, torch.Tensor]]:
    """The head's states as an engine would compute them that got one thing wrong."""
    embedded, states = inputs(text, tokens)
    swapped = copy.deepcopy(head)
    swapped.fc.weight.copy_(head.fc.weight.roll(states.shape[-1], dims=1))
    yield "state before embedding", chain(swapped, embedded, states)
    yield "the model's state before its norm", chain(head, *inputs(unnormed(text), tokens))
    yield "the head's state before its norm", head.norm(chain(unnormed(head), embedded, states))
    padded = torch.cat([torch.zeros_like(states[:, :1]), states], dim=1)
    yield "a first pair with a zero state", chain(head, text.embed_tokens(tokens), padded)
    yield "no first pair", chain(head, embedded[:, 1:], states[:, 1:])
    yield "no pairs from the prompt", chain(head, embedded[:, -GUESSES:], states[:, -1:])
    borrowing = copy.deepcopy(head)
    borrowing.norm = text.norm
    yield "the model's final norm for the head's", chain(borrowing, embedded, states)
    for name in [name for name, _ in head.named_parameters() if "norm" in name]:
        wrong = copy.deepcopy(head)
        wrong.get_parameter(name).sub_(1)
        yield f"no 1 added to {name}", chain(wrong, embedded, states)
        wrong.get_parameter(name).zero_()
        yield f"{name} ignored", chain(wrong, embedded, states)


def routing_margin(text: torch.nn.Module, head: DraftHead, tokens: torch.Tensor) -> float:
    """The least by which a chosen expert's score beats that of one left out."""
    margins = [np.inf]

    def record(router: torch.nn.Module, _: tuple, outputs: tuple) -> None:
        best = outputs[0].topk(router.top_k + 1).values
        margins.append((best[:, -2] - best[:, -1]).min().item())

    modules = [*text.named_modules(), *head.named_modules()]
    hooks = [module.register_forward_hook(record) for name, module in modules if name.endswith(".gate")]
    chain(head, *inputs(text, tokens))
    for hook in hooks:
        hook.remove()
    return min(margins)


def choose_tokens(text: torch.nn.Module, head: DraftHead) -> torch.Tensor:
    """Avoids near ties in routing, where the rounding of an f16 KV cache may rightly pick another expert."""
    for seed in itertools.count():
        tokens = torch.tensor(np.random.default_rng(seed).choice(PRINTABLE, (1, LENGTH)), dtype=torch.long)
        if routing_margin(text, head, tokens) > references.TOLERANCE / 2:
            return tokens


def record(name: str, shape: Qwen35) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = write_hf(Path(temporary), shape, "f32", layout=references.published_layout(shape))
        model = load(folder, nested=True)
        text = model.model.language_model
        head = load_head(text, folder)
    tokens = choose_tokens(text, head)
    logits = model.lm_head(chain(head, *inputs(text, tokens)))[0]
    for what, states in mistakes(text, head, tokens):
        errors = (model.lm_head(states)[0] - logits).abs().amax(-1)
        print(f"{name}: {what} moves the guesses' logits by", *(f"{error:.2f}" for error in errors))
        assert errors.max() > 10 * references.TOLERANCE, what
    np.savez_compressed(
        references.DRAFT_REFERENCES[name],
        tokens=tokens[0].int().numpy(),
        logits=logits.numpy(),
        weights_checksum=references.draft_checksum(shape),
        made_with=MADE_WITH,
    )


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad():
        for name in references.DRAFT_REFERENCES:
            record(name, references.CASES[name])


if __name__ == "__main__":
    main()
