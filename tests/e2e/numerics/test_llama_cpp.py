"""Files and logits against those of llama.cpp and its converter, recorded in tests/reference/llama_cpp."""

import json

import numpy as np
import pytest

from support import references
from support.logits import assert_same_bits, compute_logits
from support.paths import REFERENCE_DIR
from support.random_model import write_family_gguf, write_hf

each_case = pytest.mark.parametrize("name", references.LLAMA_CPP_CASES)
VARIANTS = [(name, variant) for name, shape in references.FAMILY_CASES.items() for variant in shape.variants]


def converter_s_file(name: str, variant: str = "usual") -> dict:
    return json.loads(references.converter_s_record(name, variant).read_text())


def tokens_of(name: str) -> np.ndarray:
    return np.load(REFERENCE_DIR / f"{name}.npz")["tokens"]


def assert_same_model(programs, found, expected, name: str) -> None:
    tokens = tokens_of(name)[: references.short_length(name)]
    assert_same_bits(compute_logits(programs, found, tokens), compute_logits(programs, expected, tokens))


@each_case
def test_logits_on_the_file_that_the_converter_writes(programs, random_model, name):
    shape = references.CASES[name]
    model = random_model(shape, "f32")
    assert references.describe_gguf(model) == converter_s_file(name)
    found = compute_logits(programs, model, tokens_of(name))[references.KEPT_POSITIONS]
    expected = np.load(references.LLAMA_CPP_DIR / f"{name}.npz")["logits"]
    np.testing.assert_allclose(found, expected, rtol=0, atol=references.tolerance(shape))


@pytest.mark.parametrize(("name", "variant"), [case for case in VARIANTS if case[1] != "usual"])
def test_ollama_s_and_other_forms_of_a_file_give_the_same_bits(
    programs, random_model, tmp_path, name, variant
):
    shape = references.CASES[name]
    model = write_family_gguf(tmp_path / "variant.gguf", shape, shape.gguf("f32", variant))
    if shape.variants[variant] is not None:
        assert references.describe_gguf(model) == converter_s_file(name, variant)
    assert_same_model(programs, model, random_model(shape, "f32"), name)


@each_case
def test_convert_writes_the_converter_s_tensors(programs, random_model, tmp_path, name):
    shape, output = references.CASES[name], tmp_path / "out.gguf"
    folder = write_hf(tmp_path / "hf", shape, "f32", layout=references.published_layout(shape))
    programs.run("convert", "--model", folder, "--output", output)
    unused = shape.unused_tensors() if name in references.FAMILY_CASES else ()
    expected = {key: value for key, value in converter_s_file(name)["tensors"].items() if key not in unused}
    found = references.describe_gguf(output)["tensors"]
    if "nextn" in references.gguf_variants(shape):
        # The draft head is recorded only with its experts' gate and up fused, and those are written apart.
        head = f"blk.{shape.layers}."
        fused = converter_s_file(name, "nextn")["tensors"]
        expected |= {key: fused[key] for key in fused if key.startswith(head) and "gate_up" not in key}
        found = {
            key: found[key]
            for key in found
            if not key.startswith((f"{head}ffn_gate_exps", f"{head}ffn_up_exps"))
        }
    assert found == expected
    assert_same_model(programs, output, random_model(shape, "f32"), name)


@each_case
def test_convert_keeps_the_bits_of_a_quantised_file(programs, random_model, tmp_path, name):
    model, output = random_model(references.CASES[name], "q4_0"), tmp_path / "out.gguf"
    programs.run("convert", "--model", model, "--output", output)
    assert_same_model(programs, output, model, name)
