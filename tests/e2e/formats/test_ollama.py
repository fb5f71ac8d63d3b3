"""Models are found in Ollama's stores, old and new, and a failure names its cause."""

import json
import subprocess

import pytest
from test_formats import write_gguf

from support.api_client import chat
from support.ollama import link_manifest, list_of, manifest_of, write_blob, write_ollama
from support.parrot import Control, Parrot

RUN = ("inference", "--json", "--nthreads", 1, "--max-tokens", 4, "--temperature", 0, "--prompt", "hi")
NOT_PULLED = "sha256:" + "0" * 64


@pytest.fixture
def store(tmp_path):
    return tmp_path / "ollama" / ".ollama" / "models"


@pytest.fixture
def tiny(store, tiny_model):
    return manifest_of(store, ("model", tiny_model.read_bytes()), ("template", b"{{ .Prompt }}"))


@pytest.fixture
def other(store):
    """A manifest that must not be chosen."""
    return manifest_of(store, ("model", b"another model"))


@pytest.fixture
def check_runs(programs, store, tiny_model):
    def reply(model):
        return json.loads(programs.run(*RUN, "--model", model, env={"OLLAMA_MODELS": store}).stdout)["tokens"]

    expected = reply(tiny_model)

    def check(name):
        assert reply(f"ollama:{name}") == expected, name

    return check


def refusal(programs, store, name="tiny") -> str:
    process = programs.run(*RUN, "--model", f"ollama:{name}", env={"OLLAMA_MODELS": store}, check=False)
    assert process.wait() == 1
    return process.stderr


def test_the_new_store_comes_before_the_old(store, tiny, other, check_runs):
    link_manifest(store, "library/tiny/latest", tiny)
    link_manifest(store, "library/tiny/latest", other, host="a.example")
    write_ollama(store, "library/tiny/latest", {"model": b"older"}, host="registry.ollama.ai")
    link_manifest(store, "me/own/1b", tiny, host="pi%3A5000")
    for name in ("tiny", "registry.ollama.ai/library/tiny", "ollama.com/library/tiny", "pi:5000/me/own:1b"):
        check_runs(name)


def test_a_dead_link_gives_way_to_the_old_store(programs, store, other, tiny_model, check_runs):
    link_manifest(store, "library/tiny/latest", other).resolve().unlink()
    assert "the blob that it links to is missing" in refusal(programs, store)
    write_ollama(store, "library/tiny/latest", {"model": tiny_model.read_bytes()}, host="registry.ollama.ai")
    check_runs("tiny")


def test_a_list_gives_its_best_gguf(programs, store, tiny, other, check_runs):
    good, bad = write_blob(store, tiny), write_blob(store, other)
    for tag, children in {
        "both": {"mlx": bad, "ggml": bad, "llamacpp": good},
        "older": {"llamacpp": NOT_PULLED, "ggml": good},
        "inline": {"ggml": other, "llamacpp": tiny},
    }.items():
        link_manifest(store, f"library/tiny/{tag}", list_of(**children))
        check_runs(f"tiny:{tag}")
    link_manifest(store, "library/tiny/latest", list_of(mlx=bad, llamacpp=NOT_PULLED))
    assert "has pulled no GGUF" in refusal(programs, store)


def test_names_ignore_case(store, tiny, tiny_model, check_runs):
    write_ollama(store, "library/tiny/1b-q4_K_M", {"model": tiny_model.read_bytes()}, "registry.ollama.ai")
    check_runs("Tiny:1B-Q4_k_m")
    link_manifest(store, "Owner/Tiny-GGUF/Q4_0", tiny, host="hf.co")
    check_runs("HF.co/owner/tiny-gguf:q4_0")


def test_several_model_layers_are_a_split_gguf(programs, store, tmp_path, check_runs):
    write_gguf(tmp_path / "m.gguf", split_max_tensors=8)
    parts = [("model", path.read_bytes()) for path in sorted(tmp_path.glob("m-*.gguf"))]
    link_manifest(store, "library/tiny/latest", manifest_of(store, *parts))
    check_runs("tiny")
    link_manifest(store, "library/tiny/short", manifest_of(store, *parts[:2]))
    assert "counts 3 parts, but its manifest lists 2" in refusal(programs, store, "tiny:short")


def test_markers_among_the_stop_words_end_no_reply(programs, store, tmp_path):
    markers = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<|user|>"]
    think, thought, call, called, user = (Control(marker.encode()) for marker in markers)
    parrot = Parrot()
    reasons = parrot.learn([think, "Hm", thought, "Yes", user, "More"])
    calls = parrot.learn([call, '{"name": "f", "arguments": {}}', called])
    weights = parrot.write(tmp_path / "parrot.gguf").read_bytes()
    write_ollama(store, "library/tiny/latest", {"model": weights, "params": {"stop": markers}})
    server = programs.serve("--model", "ollama:tiny", "--nthreads", 1, env={"OLLAMA_MODELS": store})

    message = chat(server, **reasons, max_tokens=50).json["choices"][0]["message"]
    assert (message.get("reasoning_content"), message["content"]) == ("Hm", "Yes")
    tools = [{"type": "function", "function": {"name": "f"}}]
    message = chat(server, **calls, tools=tools, max_tokens=50).json["choices"][0]["message"]
    assert [one["function"]["name"] for one in message["tool_calls"]] == ["f"]


@pytest.mark.parametrize("part", ["home", "manifests", "blobs", "weights"])
def test_a_closed_store_is_named_with_the_remedy(unprivileged, store, tiny, part):
    link_manifest(store, "library/tiny/latest", tiny)
    closed = {
        "home": store.parent.parent,
        "manifests": store / "manifests-v2",
        "blobs": store / "blobs",
        "weights": store / "blobs" / tiny["layers"][0]["digest"].replace(":", "-"),
    }[part]
    closed.chmod(0)
    message = refusal(unprivileged, store)
    subprocess.run(["chmod", "a+rX,u+w", closed], check=True)
    assert "Permission denied" in message and f"`sudo chmod a+rX {closed}`" in message
    assert "ollama pull" not in message
    unprivileged.run(*RUN, "--model", "ollama:tiny", env={"OLLAMA_MODELS": store})
