"""Logits from the cluster_logits tool, and their comparison."""

import re
from collections.abc import Sequence

import numpy as np

from support.programs import DEADLINE, Environment, Programs


def random_tokens(count: int, vocab: int) -> np.ndarray:
    return np.random.default_rng(count).integers(0, vocab, count)


def kernel_sets(programs: Programs) -> list[str]:
    """The sets that this CPU runs."""
    return programs.tool("cluster_logits", "--sets").stdout.split()


def compute_logits(
    programs: Programs,
    model: object,
    tokens: Sequence[int] | np.ndarray,
    isa: str | None = None,
    timeout: float = DEADLINE,
    prompt: int = 0,
    env: Environment | None = None,
    **settings: object,
) -> np.ndarray:
    """Returns [tokens after the prompt][vocab]. tests/tools/cluster_logits.cpp lists the settings.

    `isa` must run on some node. Unless it is "vulkan", it is also chosen.
    """
    source, target = programs.folder / "tokens.txt", programs.folder / "logits.f32"
    source.write_text(" ".join(map(str, tokens)))
    options = [f"{key}={value}" for key, value in ({"threads": 1, "prompt": prompt} | settings).items()]
    env = {"BRAMBLE_ISA": None if isa == "vulkan" else isa, **(env or {})}
    process = programs.tool("cluster_logits", model, source, target, *options, env=env, timeout=timeout)
    assert isa is None or isa in re.split(r"[+\s]", process.stdout), (
        f"{isa} did not run:\n{process.describe()}"
    )
    assert "Validation" not in process.stdout, process.describe()
    logits = np.fromfile(target, dtype=np.float32).reshape(len(tokens) - prompt, -1)
    target.unlink()
    # Otherwise two broken runs could agree.
    assert np.isfinite(logits).all()
    assert (logits.std(axis=-1) > 0.1).all()
    return logits


def assert_same_bits(found: np.ndarray, expected: np.ndarray, what: object = "") -> None:
    assert found.shape == expected.shape
    differing = np.argwhere(found.view(np.uint32) != expected.view(np.uint32))
    if len(differing):
        position, token = differing[0]
        raise AssertionError(
            f"{what}: {len(differing)} of {found.size} logits differ, first at position {position}, "
            f"token {token}: {found[position, token]!r}, not {expected[position, token]!r}"
        )
