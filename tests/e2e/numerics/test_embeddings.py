"""Vectors and scores are sentence-transformers', and have the same bits however they are computed."""

import functools
import json

import numpy as np
import pytest

from support import real_model as real
from support.embedding_models import EMBEDDERS, Embedder, write_embedding_model
from support.embeddings import PAIRS, RECORDINGS, TEXTS, cosines, embed, gguf_summary, recorded, refusal
from support.logits import assert_same_bits, kernel_sets

# llama.cpp's converter spoils a BERT reranker; test_embedding_files.py has that case.
CONVERTIBLE = [name for name in EMBEDDERS if name != "bert_reranker"]


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedders")
    return functools.cache(lambda name, suffix="": write_embedding_model(folder / f"{name}{suffix}", name))


def inputs_of(name: str) -> list:
    return PAIRS if "reranker" in name else TEXTS


@pytest.mark.parametrize(
    "name", [real.MINILM, real.E5, pytest.param(real.MULTILINGUAL_MINILM, marks=pytest.mark.large_model)]
)
@pytest.mark.slow
def test_a_real_model_gives_the_vectors_of_sentence_transformers(programs, published_model, name):
    found, expected = embed(programs, published_model(name), TEXTS), recorded(name)
    assert found.tokens == expected.tokens
    assert cosines(found.values, expected.values).min() > 0.9999
    # The multilingual one does not ask for a length of 1.
    assert np.linalg.norm(found.values, axis=1) == pytest.approx(
        np.linalg.norm(expected.values, axis=1), rel=1e-3
    )


@pytest.mark.slow
def test_a_real_model_keeps_its_vectors_in_eight_bits(programs, published_model):
    found = embed(programs, published_model(real.MINILM), TEXTS, quantize="q8_0")
    assert 0.998 < cosines(found.values, recorded(real.MINILM).values).min() < 0.99999


@pytest.mark.slow
def test_a_real_reranker_gives_the_scores_of_sentence_transformers(programs, published_model):
    found, expected = embed(programs, published_model(real.RERANKER), PAIRS), recorded(real.RERANKER)
    assert found.tokens == expected.tokens
    assert found.values == pytest.approx(expected.values, abs=0.005)


@pytest.mark.parametrize("name", EMBEDDERS)
def test_a_random_model_matches_sentence_transformers(programs, model_path, name):
    found, expected = embed(programs, model_path(name), inputs_of(name)), recorded(name)
    assert found.tokens == expected.tokens
    assert np.abs(found.values - expected.values).max() < 0.002 * np.abs(expected.values).max()
    assert found.report["kind"] == ("reranker" if "reranker" in name else "embedding")


@pytest.mark.parametrize("name", EMBEDDERS)
def test_the_random_gguf_is_what_llama_cpp_writes(model_path, name):
    found = gguf_summary(model_path(name, ".gguf"))
    expected = json.loads((RECORDINGS / "llama_cpp.json").read_text())[name]
    if name.startswith("qwen3"):  # the rest is a chat model's
        keys = ("qwen3.pooling_type", "tokenizer.ggml.add_eos_token", "tokenizer.ggml.eos_token_id")
        found, expected = ({key: summary[key] for key in keys} for summary in (found, expected))
    assert found == expected


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_a_gguf_gives_the_bits_of_its_folder(programs, model_path, name):
    expected = embed(programs, model_path(name), inputs_of(name), raw=1)
    # A GGUF states only the longest passage that the model has positions for.
    found = embed(
        programs, model_path(name, ".gguf"), inputs_of(name), raw=1, cut=expected.report["max_tokens"]
    )
    assert found.tokens == expected.tokens
    assert_same_bits(found.values, expected.values)


@pytest.mark.parametrize("name", EMBEDDERS)
def test_convert_keeps_the_bits_and_the_settings(programs, model_path, name, tmp_path):
    programs.run(
        "convert", "--model", model_path(name), "--quantize", "q8_0", "--output", tmp_path / "own.gguf"
    )
    found = embed(programs, tmp_path / "own.gguf", inputs_of(name))
    assert_same_bits(found.values, embed(programs, model_path(name), inputs_of(name), quantize="q8_0").values)


@pytest.mark.parametrize(
    ("name", "quantize"),
    [
        ("bert", "f16"),
        ("bert_cls", "q8_0"),
        ("bert_reranker", ""),
        ("nomic_bert", "q4_0"),
        ("qwen3_mean", "q8_0"),
    ],
)
def test_the_same_bits_alone_or_together_on_any_threads_and_kernels(programs, model_path, name, quantize):
    run = functools.partial(embed, programs, model_path(name), quantize=quantize, raw=1)
    inputs = inputs_of(name)
    expected = run(inputs, isa="scalar", together=1).values
    for threads, isa in enumerate(kernel_sets(programs)[1:], start=1):
        assert_same_bits(run(inputs, isa=isa, threads=threads).values, expected, isa)
    # Enough for several packs, some limited by their tokens and some by their passages.
    order = np.concatenate([np.random.default_rng(1).integers(0, len(inputs), 40), [0, 1] * 80])
    assert_same_bits(run([inputs[index] for index in order], threads=2).values, expected[order])


@pytest.mark.parametrize("name", ["qwen3", "qwen3_mean"])
def test_a_decoder_gives_the_same_bits_on_a_cluster(programs, model_path, name):
    found = embed(programs, model_path(name), TEXTS, ranks=3, batch=19)
    assert_same_bits(found.values, embed(programs, model_path(name), TEXTS).values)


@pytest.mark.parametrize("name", ["bert_cls", "qwen3"])
def test_work_that_was_stopped_leaves_no_trace(programs, model_path, name):
    found = embed(programs, model_path(name), TEXTS[::-1], stop_after=2, batch=19)
    assert found.report["stopped"]
    assert_same_bits(found.values[::-1], embed(programs, model_path(name), TEXTS).values)


def test_fewer_dimensions_are_normalised_again(programs, model_path):
    start = recorded("bert").values[:, :10]
    found = embed(programs, model_path("bert"), TEXTS, dimensions=10)
    assert found.values == pytest.approx(start / np.linalg.norm(start, axis=1, keepdims=True), abs=2e-3)


def test_token_ids_get_the_special_tokens_that_they_lack(programs, model_path):
    whole = recorded("bert").tokens[0]
    found = embed(programs, model_path("bert"), [whole, whole[1:], whole[:-1], whole[1:-1], []])
    assert found.tokens == [whole] * 4 + [recorded("bert").tokens[1]]


@pytest.mark.parametrize(("name", "text"), [("bert", "a [SEP] b [CLS]"), ("xlm_roberta", "<s> a </s> b")])
def test_text_never_becomes_a_special_token(programs, model_path, name, text):
    (tokens,) = embed(programs, model_path(name), [text]).tokens
    assert {tokens[0], tokens[-1]}.isdisjoint(tokens[1:-1])


@pytest.mark.parametrize(
    ("inputs", "cut", "words"),
    [
        (["a", "a " * 47], 0, "passage 1 has 49 tokens; it must have from 1 to 48"),
        (["a"], 2, "2 tokens leave no room"),
        ([[5, 9999]], 0, "token 9999 is outside"),
        ([[-1]], 0, "token -1 is outside"),
    ],
)
def test_an_input_that_cannot_be_embedded_is_refused(programs, model_path, inputs, cut, words):
    assert words in refusal(programs, model_path("bert"), inputs, cut=cut)


@pytest.mark.slow  # a sanitizer has memory of its own
def test_an_encoder_takes_the_memory_that_it_tells_and_gives_it_back(programs, tmp_path):
    model = write_embedding_model(
        tmp_path / "wide", Embedder("bert", "mean", width=512, heads=8, ffn=2048, layers=3)
    )
    memory = embed(programs, model, [[5] * 254, [6] * 254] * 2).report["memory"]
    assert 0.85 * memory["told"] < memory["loaded"] < 1.05 * memory["told"]
    assert memory["left"] < 0.1 * memory["told"]
