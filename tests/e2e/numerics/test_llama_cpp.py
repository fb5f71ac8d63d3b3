"""Files and logits against those of llama.cpp and its converter, recorded in tests/reference/llama_cpp."""

import json

import numpy as np
import pytest

from support import references
from support.hf_layout import Layout
from support.logits import assert_same_bits, compute_logits
from support.paths import REFERENCE_DIR
from support.random_model import write_hf

pytestmark = pytest.mark.parametrize("name", references.LLAMA_CPP_CASES)


def converter_s_file(name: str) -> dict:
    return json.loads((references.LLAMA_CPP_DIR / f"{name}.json").read_text())


def tokens_of(name: str) -> np.ndarray:
    return np.load(REFERENCE_DIR / f"{name}.npz")["tokens"]


def test_logits_on_the_file_that_the_converter_writes(programs, random_model, name):
    model = random_model(references.CASES[name], "f32")
    assert references.describe_gguf(model) == converter_s_file(name)
    found = compute_logits(programs, model, tokens_of(name))[references.KEPT_POSITIONS]
    expected = np.load(references.LLAMA_CPP_DIR / f"{name}.npz")["logits"]
    np.testing.assert_allclose(found, expected, rtol=0, atol=references.TOLERANCE)


def test_convert_writes_the_converter_s_tensors(programs, random_model, tmp_path, name):
    shape, output = references.CASES[name], tmp_path / "out.gguf"
    folder = write_hf(tmp_path / "hf", shape, "f32", layout=Layout(nested=shape.arch == "mistral3"))
    programs.run("convert", "--model", folder, "--output", output)
    assert references.describe_gguf(output)["tensors"] == converter_s_file(name)["tensors"]
    found = compute_logits(programs, output, tokens_of(name))
    assert_same_bits(found, compute_logits(programs, random_model(shape, "f32"), tokens_of(name)))


def test_convert_keeps_the_bits_of_a_quantised_file(programs, random_model, tmp_path, name):
    model, output = random_model(references.CASES[name], "q4_0"), tmp_path / "out.gguf"
    programs.run("convert", "--model", model, "--output", output)
    found = compute_logits(programs, output, tokens_of(name))
    assert_same_bits(found, compute_logits(programs, model, tokens_of(name)))
