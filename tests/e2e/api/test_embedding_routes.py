"""Vectors and scores through the APIs, against those recorded from sentence-transformers."""

import numpy as np
import ollama
import openai
import pytest
from langchain_openai import OpenAIEmbeddings

from support.api_client import call, chat, chat_body, sdk
from support.embedding_models import write_embedding_model
from support.embeddings import PAIRS, TEXTS, recorded

MODELS = ("bert", "bert_cls", "qwen3", "xlm_roberta_reranker")
CUT = {"extra_body": {"truncate": True}}


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    folder = module_programs.folder / "my models"
    folder.mkdir()
    for name in MODELS:
        write_embedding_model(folder / name, name)
    return module_programs.serve(
        "--model", tiny_model, "--models", folder, "--local-workers", 1, "--max-seq-len", 512
    )


def vectors(server, texts, model: str = "any", **fields) -> np.ndarray:
    answer = sdk(server).embeddings.create(model=model, input=texts, **fields)
    assert [item.index for item in answer.data] == list(range(len(answer.data)))
    return np.float32([item.embedding for item in answer.data])


def assert_near(found, expected: np.ndarray) -> None:
    assert np.abs(np.array(found) - expected).max() < 0.002 * np.abs(expected).max()


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("name", MODELS[:3])
def test_vectors_have_the_same_bits_as_floats_or_base64_and_alone_or_in_a_batch(server, name):
    batch = vectors(server, TEXTS, name, **CUT)
    assert_near(batch, recorded(name).values)
    assert np.array_equal(batch, vectors(server, TEXTS, name, encoding_format="float", **CUT))
    assert np.array_equal(batch[2:3], vectors(server, TEXTS[2], name, **CUT))
    assert np.array_equal(batch[:1], vectors(server, recorded(name).tokens[0], name))


def test_any_other_name_gets_the_first_embedding_model(server):
    answer = sdk(server).embeddings.create(model="text-embedding-3-small", input=TEXTS[:2])
    assert (answer.model, answer.usage.prompt_tokens) == ("bert", sum(map(len, recorded("bert").tokens[:2])))


def test_dimensions_cut_a_vector_before_it_is_normalised(server):
    assert_near(vectors(server, TEXTS[:2], dimensions=8), unit(recorded("bert").values[:2, :8]))


def test_ollama_normalises_and_cuts_by_default(server):
    client, expected = ollama.Client(server.url, trust_env=False), recorded("bert_cls")
    answer = client.embed("bert_cls:latest", TEXTS)
    assert_near(answer.embeddings, unit(expected.values))
    assert answer.prompt_eval_count == sum(map(len, expected.tokens))
    assert_near(client.embeddings("bert_cls", TEXTS[0]).embedding, expected.values[0])
    assert client.embed("bert", []).embeddings == []
    assert client.show("bert").capabilities == ["embedding"]
    with pytest.raises(ollama.ResponseError, match=r"input\[1\] has \d+ tokens"):
        client.embed("bert", [TEXTS[0], TEXTS[-1]], truncate=False)


def test_documents_are_ranked(server):
    chosen = [index for index, pair in enumerate(PAIRS) if pair["query"] == TEXTS[0]]
    documents = [PAIRS[index]["document"] for index in chosen]
    expected = recorded(MODELS[3]).values[chosen, 0]
    body = {"query": TEXTS[0], "documents": [documents[0], {"text": documents[1]}], "truncate": True}
    results = call(server, "POST", "/v1/rerank", body | {"return_documents": True}).json["results"]
    assert [result["index"] for result in results] == list(np.argsort(-expected))
    assert_near([result["relevance_score"] for result in results], -np.sort(-expected))
    assert [result["document"]["text"] for result in results] == [
        documents[result["index"]] for result in results
    ]
    [best] = call(server, "POST", "/v1/rerank", body | {"top_n": 1}).json["results"]
    assert best == {key: results[0][key] for key in ("index", "relevance_score")}
    error = call(server, "POST", "/v1/rerank", body | {"truncate": None}).error
    assert (error["param"], error["code"]) == ("documents[1].text", "context_length_exceeded")


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"input": ["a", "b", TEXTS[-1]]}, "input[2]", "bert takes at most 48"),
        ({"input": ["a", 7]}, "input[1]", "a string"),
        ({"input": []}, "input", "a string"),
        ({"input": ["a"] * 2049}, "input", "at most 2048"),
        ({"input": [10**6], "model": "bert"}, "input", "1000000"),
        ({"input": "a", "dimensions": 10**4}, "dimensions", "from 1 to"),
        ({"input": "a", "model": "random"}, "model", "random is a chat model"),
    ],
)
def test_bad_input_is_refused_by_its_place(server, fields, param, words):
    error = call(server, "POST", "/v1/embeddings", fields).error
    assert (error["param"], words in error["message"]) == (param, True), error


def test_the_ids_of_another_tokenizer_are_not_taken_for_the_models_own(server):
    with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
        vectors(server, [[15, 16]], "text-embedding-ada-002")
    client = sdk(server).embeddings
    texts = OpenAIEmbeddings(client=client, api_key="none", check_embedding_ctx_length=False)
    assert_near(texts.embed_documents(TEXTS[:2]), recorded("bert").values[:2])


def test_a_chat_keeps_its_cached_prefix_and_cannot_use_an_embedding_model(server):
    prompt_tokens = chat(server, "A long question").json["usage"]["prompt_tokens"]
    for name in MODELS[:3]:
        vectors(server, "a note", name)
    assert chat(server, "A long question").json["timings"]["cache_n"] == prompt_tokens - 1
    assert "bert is an embedding model" in chat(server, model="bert").error["message"]


@pytest.mark.parametrize("name", ["bert", "qwen3"])
def test_the_default_model_may_be_an_embedding_model(programs, server, module_programs, tiny_model, name):
    model = module_programs.folder / "my models" / name
    own = programs.serve("--model", model, "--models", tiny_model, "--local-workers", 2)
    expected = vectors(server, TEXTS, name, **CUT)
    assert np.array_equal(vectors(own, TEXTS, **CUT), expected)
    assert len(call(own, "GET", "/cluster").json["nodes"]) == (1 if name == "bert" else 3)
    assert chat(own, seed=1).json["choices"] == chat(server, seed=1).json["choices"]
    assert np.array_equal(vectors(own, TEXTS, **CUT), expected)
    counted = call(own, "POST", "/v1/messages/count_tokens", chat_body()).json
    assert counted["input_tokens"] == chat(own).json["usage"]["prompt_tokens"]


def test_a_model_that_cannot_be_opened_is_no_default(programs, tiny_model):
    broken = [programs.folder / name for name in ("embed.gguf", "sha256-0123")]
    for path in broken:
        path.write_text("GGUF")
    good = write_embedding_model(programs.folder / "bert.gguf")
    server = programs.serve("--model", tiny_model, "--models", *broken, good, "--nthreads", 1)
    assert call(server, "POST", "/v1/embeddings", {"input": "a"}).json["model"] == "bert"
    assert chat(server, model="").status == 200


def test_an_encoder_whose_file_is_damaged_fails_alone_until_it_is_whole(programs, tiny_model):
    path = write_embedding_model(programs.folder / "bert.gguf")
    server, whole = (
        programs.serve("--model", tiny_model, "--models", path, "--nthreads", 1),
        path.read_bytes(),
    )
    expected = vectors(server, "one")
    path.write_bytes(whole[:100])
    answer = call(server, "POST", "/v1/embeddings", {"input": TEXTS[3]})
    assert answer.status == 200 or "bert.gguf" in answer.error["message"]
    assert chat(server).status == 200
    path.write_bytes(whole)
    assert np.array_equal(vectors(server, "one"), expected)
