"""The examples of docs/clients.md whose packages are in .venv."""

import json

import pytest

from support import agent_model
from support.api_client import chat
from support.clients import PORT, blocks
from support.real_model import MINILM, QUICK_START


@pytest.mark.parametrize(
    ("heading", "printed"),
    [
        ("OpenAI's SDK", agent_model.GREETING),
        ("Anthropic's SDK", agent_model.ANSWER),
        ("Ollama's SDK", agent_model.ANSWER),
    ],
)
def test_an_sdk_streams(programs, client, heading, printed):
    programs.serve("--model", agent_model.write(programs.folder / "agent.gguf"), "--nthreads", 1, port=PORT)
    assert client.run_python(*blocks(heading)) == printed


@pytest.fixture(scope="module")
def quick_start(published_model):
    return (
        "--model",
        published_model(QUICK_START),
        "--models",
        published_model(MINILM),
        "--quantize",
        "q8_0",
    )


@pytest.mark.full
def test_the_quick_starts_models_serve_agents_an_editor_and_a_search(quick_start, programs, client):
    server = programs.serve(
        *quick_start, "--temperature", 0, "--local-workers", 1, "--shares", 1, 1, port=PORT
    )
    assert client.run_python(*blocks("Pydantic AI")) == "Reading(room='kitchen', celsius=21.5)\n"
    assert "21.5" in client.run_python(*blocks("Anthropic's SDK"))
    assert "21.5" in client.run_python(*blocks("Ollama's SDK"))
    assert json.loads(client.run(*blocks("Editors")))["content"].startswith("a + b")

    prompt_tokens = chat(server, max_tokens=1).json["usage"]["prompt_tokens"]
    assert "Tuesday" in client.run_python(*blocks("LangChain"))
    assert chat(server, max_tokens=1).json["timings"]["cache_n"] == prompt_tokens - 1
