"""Ollama's API through its SDK. Replies are compared with those to the same requests in OpenAI's form."""

import json

import gguf
import ollama
import pytest

from support.agent_model import ANSWER, ARGUMENTS, GREETING, QUESTION, READING, SCHEMA, THOUGHT
from support.api_client import call, chat
from support.hub import NAME


def get_temperature(room: str) -> str:
    """Reads a thermometer.

    Args:
        room: Where it hangs
    """
    return READING


def client_of(server, **options) -> ollama.Client:
    return ollama.Client(server.url, trust_env=False, **options)


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1, "--max-seq-len", 512)


def whole_chat(server, stream: bool, **fields) -> tuple[dict, ollama.ChatResponse]:
    """The message, and the last object."""
    answer = client_of(server).chat("any", stream=stream, **fields)
    parts = list(answer) if stream else [answer]
    assert [part.done for part in parts] == [False] * (len(parts) - 1) + [True]
    messages = [part.message for part in parts]
    return {
        "role": "assistant",
        "content": "".join(message.content for message in messages),
        "thinking": "".join(message.thinking or "" for message in messages),
        "tool_calls": [made for message in messages for made in message.tool_calls or []],
    }, parts[-1]


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_is_called_after_thinking_and_its_result_is_used(agent, stream):
    first, last = whole_chat(agent, stream, messages=[QUESTION], tools=[get_temperature])
    [made] = first["tool_calls"]
    assert (first["thinking"], first["content"], last.done_reason) == (THOUGHT, "", "stop")
    assert (made.function.name, made.function.arguments) == ("get_temperature", ARGUMENTS)
    result = {"role": "tool", "tool_name": made.function.name, "content": get_temperature(**ARGUMENTS)}
    assert (
        whole_chat(agent, stream, messages=[QUESTION, first, result], tools=[get_temperature])[0]["content"]
        == ANSWER
    )


@pytest.mark.parametrize("type_", ["", ["object"]])
def test_a_tool_is_not_refused_for_the_type_of_its_parameters(agent, type_):
    tool = {"function": {"name": "get_temperature", "parameters": {**SCHEMA, "type": type_}}}
    answer = call(agent, "POST", "/api/chat", {"messages": [QUESTION], "tools": [tool], "stream": False}).json
    assert answer["message"]["tool_calls"][0]["function"]["arguments"] == ARGUMENTS


def test_think_false_turns_reasoning_off(agent):
    for think, thought in ((False, None), (True, THOUGHT), ("low", THOUGHT)):
        answer = client_of(agent).generate("any", "Hi", think=think)
        assert (answer.response, answer.thinking) == (GREETING, thought)


def test_a_call_that_is_cut_short_is_left_out(agent):
    message, last = whole_chat(
        agent, True, messages=[QUESTION], tools=[get_temperature], think=False, options={"num_predict": 4}
    )
    assert (message["tool_calls"], last.done_reason) == ([], "length")


@pytest.mark.parametrize("stream", [False, True])
def test_options_mean_what_the_same_fields_do_in_a_chat_completion(server, stream):
    options = {"seed": 3, "temperature": 1.5, "top_k": 9, "top_p": 0.9, "repeat_penalty": 1.3, "stop": ["zz"]}
    expected = chat(server, **options, max_tokens=20).json
    options |= {"num_predict": 20, "num_ctx": 99, "num_gpu": 1}
    message, last = whole_chat(
        server, stream, messages=[{"role": "user", "content": "Hello"}], options=options
    )
    assert message["content"] == expected["choices"][0]["message"]["content"]
    assert (last.prompt_eval_count, last.eval_count) == (expected["usage"]["prompt_tokens"], 20)
    assert last.total_duration >= last.eval_duration + last.prompt_eval_duration > 0


def test_it_streams_lines_unless_told_not_to(server):
    body = {"prompt": "Hello", "options": {"num_predict": 5, "seed": 1}, "logprobs": True}
    answer = call(server, "POST", "/api/generate", body)
    lines = [json.loads(line) for line in answer.body.splitlines()]
    whole = call(server, "POST", "/api/generate", body | {"stream": False}).json
    assert answer.headers["Content-Type"] == "application/x-ndjson"
    assert "".join(line["response"] for line in lines) == whole["response"]
    expected = chat(server, seed=1, max_tokens=5, logprobs=True).json["choices"][0]["logprobs"]["content"]
    assert [entry for line in lines for entry in line.get("logprobs", [])] == whole["logprobs"] == expected


def test_generate_takes_a_raw_prompt_or_goes_on_from_a_context(server):
    client, options = client_of(server), {"num_predict": 6, "seed": 1}

    def completion(prompt) -> str:
        body = {"prompt": prompt, "max_tokens": 6, "seed": 1}
        return call(server, "POST", "/v1/completions", body).json["choices"][0]["text"]

    assert client.generate("any", "Once", raw=True, options=options).response == completion("Once")
    first = client.generate("any", "One", system="Rule", options=options)
    assert len(first.context) == first.prompt_eval_count + 6
    second = client.generate("any", "Two", context=first.context, options=options)
    assert second.context[: len(first.context)] == first.context
    assert second.response == completion(second.context[:-6])


def test_format_binds_a_random_model(server):
    schema = {
        "type": "object",
        "properties": {"on": {"type": "boolean"}},
        "required": ["on"],
        "additionalProperties": False,
    }
    for raw in (False, True):
        answer = client_of(server).generate(
            "any", "Hi", format=schema, raw=raw, options={"seed": 1, "stop": [":"]}
        )
        assert list(json.loads(answer.response)) == ["on"]
    message, _ = whole_chat(
        server, False, messages=[QUESTION], format="json", options={"num_predict": 9, "seed": 1}
    )
    assert message["content"].lstrip().startswith("{")


def test_a_long_chat_is_truncated_unless_it_says_no(server):
    body = {
        "messages": [{"role": "user", "content": "x" * 100}] * 9,
        "stream": False,
        "options": {"num_predict": 1},
    }
    assert call(server, "POST", "/api/chat", body).json["dropped_messages"] > 0
    assert (
        "maximum context length"
        in call(server, "POST", "/api/chat", body | {"truncate": False}).json["error"]
    )


def test_a_request_without_text_only_loads(server):
    client = client_of(server)
    assert (client.generate("any").done_reason, client.chat("any").done_reason) == ("load", "load")
    assert [part.done for part in client.chat("any", stream=True, keep_alive=0)] == [True]


def test_a_model_that_is_not_downloaded_is_listed_shown_and_unloaded_without_a_download(
    programs, hub, tiny_model
):
    client = client_of(programs.serve("--model", tiny_model, "--models", NAME, "--nthreads", 1, env=hub.env))
    assert len(client.list().models[1].digest) >= 12
    assert all(key.startswith("general.") for key in client.show(NAME).modelinfo)
    for answer in (client.generate(NAME, keep_alive=0), client.chat(NAME, keep_alive="0s")):
        assert (answer.model, answer.done_reason) == (NAME, "unload")
    assert not hub.tokens, "the hub has not been asked"


def test_the_model_is_listed_and_shown(server, agent, tiny_model):
    client = client_of(server)
    [listed], [running], shown = client.list().models, client.ps().models, client.show("any")
    tensors = gguf.GGUFReader(tiny_model).tensors
    assert (listed.model, listed.details.quantization_level) == ("random", "Q4_0")
    assert listed.size == sum(int(tensor.n_bytes) for tensor in tensors)
    assert shown.modelinfo["general.parameter_count"] == sum(int(tensor.n_elements) for tensor in tensors)
    assert shown.modelinfo[f"{listed.details.family}.context_length"] == running.context_length == 512
    assert shown.capabilities == ["completion", "tools"]
    assert "thinking" in client_of(agent).show("any").capabilities
    assert [int(part) for part in call(server, "GET", "/api/version").json["version"].split(".")] >= [0, 6, 4]


def test_changes_to_the_models_are_refused_in_words(server, tmp_path):
    client = client_of(server)
    changes = (
        lambda: client.pull("llama3"),
        lambda: list(client.push("llama3", stream=True)),
        lambda: client.create("new", from_="random"),
        lambda: client.copy("random", "new"),
        lambda: client.delete("random"),
        lambda: client.create_blob(__file__),
    )
    for change in changes:
        with pytest.raises(ollama.ResponseError, match="clients cannot change Bramble's models"):
            change()


def test_errors_are_in_this_apis_form(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1, "--api-key", "secret")
    with pytest.raises(ollama.ResponseError, match=r"^this server needs an API key.*401"):
        client_of(server).list()
    client = client_of(server, headers={"Authorization": "Bearer secret"})
    with pytest.raises(ollama.ResponseError, match=r"^an image is not supported.*400"):
        client.chat("any", [{**QUESTION, "images": [b"png"]}])
    with pytest.raises(ollama.ResponseError, match=r"^options.top_k must be"):
        list(client.generate("any", "Hi", options={"top_k": "many"}, stream=True))
    foreign = call(
        server, "POST", "/api/chat", {}, {"Origin": "https://evil.example", "Authorization": "Bearer secret"}
    )
    assert (foreign.status, "--cors-origins" in foreign.json["error"]) == (403, True)
