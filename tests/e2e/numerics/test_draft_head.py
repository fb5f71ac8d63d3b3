"""The guesses of Qwen3.5's draft head, against those of tests/reference/draft_head.py."""

import functools

import numpy as np
import pytest

from support import references
from support.logits import assert_same_bits, compute_logits
from support.random_model import write_family_gguf, write_hf


@pytest.fixture(scope="module", params=references.DRAFT_REFERENCES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def reference(name):
    recorded = np.load(references.DRAFT_REFERENCES[name])
    assert references.draft_checksum(references.CASES[name]) == recorded["weights_checksum"], (
        "the seeded weights have changed: run tests/reference/make_draft_references.py"
    )
    return recorded


@pytest.fixture(scope="module")
def folder(name, tmp_path_factory):
    shape = references.CASES[name]
    return write_hf(tmp_path_factory.mktemp(name), shape, "f32", layout=references.published_layout(shape))


@pytest.fixture
def guesses(programs, reference):
    prompt = len(reference["tokens"]) - len(reference["logits"])
    return functools.partial(
        compute_logits, programs, tokens=reference["tokens"], prompt=prompt, output="guesses"
    )


def test_three_chained_guesses_match_the_reference(guesses, folder, reference):
    np.testing.assert_allclose(guesses(folder), reference["logits"], rtol=0, atol=references.TOLERANCE)


def test_any_split_guesses_with_the_same_bits(guesses, folder):
    expected = guesses(folder, isa="scalar")
    for settings in (
        {"ranks": 3, "batch": 1},
        {"ranks": 3, "stages": "1,0,1", "batch": 8},
        {"ranks": 3, "stages": "0,1,1", "batch": 5},
    ):
        assert_same_bits(guesses(folder, **settings), expected, settings)


def test_ggufs_keep_the_head(guesses, programs, folder, name, tmp_path):
    expected = guesses(folder)
    programs.run("convert", "--model", folder, "--output", tmp_path / "converted.gguf")
    assert_same_bits(guesses(tmp_path / "converted.gguf"), expected, "converted")
    for variant in ("nextn", "ollama"):
        shape = references.CASES[name]
        model = write_family_gguf(tmp_path / f"{variant}.gguf", shape, shape.gguf("f32", variant))
        assert_same_bits(guesses(model), expected, variant)
