"""Logits and token ids against those of Hugging Face transformers, recorded in tests/reference."""

import re

import gguf
import numpy as np
import pytest
import safetensors

from support import references
from support.logits import compute_logits
from support.paths import REFERENCE_DIR

DLLAMA_CASES = ("llama", "llama_tied", "llama_rope_llama3", "mistral", "qwen3", "qwen3moe")
FILES = [(name, form) for name in references.CASES for form in ("hf", "gguf")]
FILES += [(name, "m") for name in DLLAMA_CASES]


@pytest.mark.parametrize(("name", "form"), FILES)
def test_random_model(programs, random_model, name, form):
    shape, reference = references.CASES[name], np.load(REFERENCE_DIR / f"{name}.npz")
    assert references.weights_checksum(shape) == reference["weights_checksum"], (
        "the seeded weights have changed: run tests/reference/make_references.py"
    )
    model = random_model(shape, "f32", form)
    settings = {"tokenizer": model.with_suffix(".t")} if form == "m" else {}
    logits = compute_logits(programs, model, reference["tokens"], **settings)[references.KEPT_POSITIONS]
    np.testing.assert_allclose(logits, reference["logits"], rtol=0, atol=references.TOLERANCE)


def test_real_model_token_ids(programs, real_model):
    printed = programs.run("tokenize", "--model", real_model, stdin=references.PASSAGE.read_bytes()).stdout
    expected = np.load(references.REAL_REFERENCE)["tokens"].tolist()
    assert [int(token) for token in re.findall(r"\d+", printed)] == expected


@pytest.fixture(scope="module")
def real_reference(real_model):
    """The passage's tokens and transformers' logits for them."""
    reference = np.load(references.REAL_REFERENCE)
    stored = dict(safetensors.deserialize((real_model / "model.safetensors").read_bytes()))
    tensor = stored["model.embed_tokens.weight"]
    rows = np.frombuffer(tensor["data"], np.uint8).reshape(tensor["shape"][0], -1)
    embedding = gguf.dequantize(rows, gguf.GGMLQuantizationType[tensor["dtype"]])
    return reference["tokens"], references.rebuild_logits(reference["hidden"], embedding)


def test_real_model_logits(programs, real_model, real_reference):
    tokens, expected = real_reference
    found = compute_logits(programs, real_model, tokens, threads=2)
    assert references.mean_kl_divergence(expected, found) < 1e-4
    assert references.top_token_agreement(expected, found) >= 0.99


def test_real_model_stays_close_as_q8_0(programs, real_model, real_reference):
    tokens, expected = real_reference
    found = compute_logits(programs, real_model, tokens, threads=2, quantize="q8_0")
    assert references.mean_kl_divergence(expected, found) < 1e-2
    assert references.top_token_agreement(expected, found) >= 0.9
