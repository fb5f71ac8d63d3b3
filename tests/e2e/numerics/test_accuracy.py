"""Logits and token ids against those of Hugging Face transformers, recorded in tests/reference."""

import re

import numpy as np
import pytest

from support import real_model as real
from support import references
from support.logits import assert_same_bits, compute_logits, random_tokens
from support.paths import REFERENCE_DIR
from support.random_model import write_hf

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
    np.testing.assert_allclose(logits, reference["logits"], rtol=0, atol=references.tolerance(shape))


@pytest.mark.parametrize("name", references.LLAMA_CPP_CASES)
def test_other_ways_to_save_a_model_give_the_same_bits(programs, random_model, tmp_path, name):
    shape, tokens = references.CASES[name], np.load(REFERENCE_DIR / f"{name}.npz")["tokens"]
    tokens = tokens[: references.short_length(name)]
    expected = compute_logits(programs, random_model(shape, "f32", "hf"), tokens)
    for layout in references.other_layouts(name):
        found = compute_logits(programs, write_hf(tmp_path, shape, "f32", layout=layout), tokens)
        assert_same_bits(found, expected, layout)


@pytest.mark.parametrize("name", references.FAMILY_CASES)
def test_a_published_bf16_folder_gives_the_bits_of_its_gguf(programs, random_model, tmp_path, name):
    shape = references.CASES[name]
    tokens = random_tokens(references.short_length(name), shape.vocab)
    folder = write_hf(tmp_path / "hf", shape, "bf16", shards=2, layout=references.published_layout(shape))
    found = compute_logits(programs, folder, tokens, ranks=3)
    assert_same_bits(found, compute_logits(programs, random_model(shape, "bf16"), tokens))


@pytest.mark.parametrize("name", [real.SMOLLM2, *references.LARGE_REFERENCES])
def test_real_model_token_ids(programs, published_model, name):
    tokenizer = published_model(name, weights=False) / "tokenizer.json"
    printed = programs.run("tokenize", "--model", tokenizer, stdin=references.PASSAGE.read_bytes()).stdout
    expected = np.load(references.LARGE_REFERENCES.get(name, references.REAL_REFERENCE))["tokens"].tolist()
    assert [int(token) for token in re.findall(r"\d+", printed)] == expected


@pytest.fixture(scope="module")
def real_reference(real_model):
    """The passage's tokens and transformers' logits for them."""
    reference = np.load(references.REAL_REFERENCE)
    return reference["tokens"], references.rebuild_logits(reference["hidden"], real_model)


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


def test_real_model_stays_close_with_a_q8_cache(programs, real_model, real_reference):
    tokens, expected = real_reference
    found = compute_logits(programs, real_model, tokens, threads=2, kv="q8")
    assert 1e-5 < references.mean_kl_divergence(expected, found) < 5e-3
    assert references.top_token_agreement(expected, found) >= 0.95


@pytest.mark.large_model
@pytest.mark.parametrize("name", references.LARGE_REFERENCES)
def test_large_model_logits(programs, published_model, name):
    folder, reference = published_model(name), np.load(references.LARGE_REFERENCES[name])
    tokens = reference["tokens"][: references.LARGE_LENGTH]
    found = compute_logits(programs, folder, tokens, threads=2, timeout=real.LARGE_DEADLINE)
    expected = references.rebuild_logits(reference["hidden"], folder)
    divergence = references.mean_kl_divergence(expected, found)
    agreement = references.top_token_agreement(expected, found)
    print(f"{name}: mean KL divergence {divergence:.1e}, same top token {agreement:.1%}")
    assert divergence < 1e-4
    assert agreement >= 0.99
