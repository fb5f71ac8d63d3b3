"""Plain completions, responses, several choices, progress, and a model's own sampling settings."""

import json
import shutil
import subprocess

import openai
import pytest
from openai.types import Completion
from openai.types.responses import Response

from support.api_client import (
    CHAT,
    call,
    chat,
    chat_body,
    endless_body,
    receive,
    sdk,
    send,
    validated_events,
    wait_for_load,
)

HELLO_PROMPT = "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"
FIXED = {"seed": 5, "ignore_eos": True}


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1, "--batch-size", 100)


def complete(server, prompt, **fields):
    return call(server, "POST", "/v1/completions", {"model": "any", "prompt": prompt, **FIXED, **fields})


def respond(server, **fields):
    body = {"model": "any", "input": "Hello", "max_output_tokens": 8, **FIXED, **fields}
    return call(server, "POST", "/v1/responses", body)


def content_of(answer) -> str:
    return answer.json["choices"][0]["message"]["content"]


def test_a_completion_takes_every_form_of_prompt(server):
    completion = Completion.model_validate(complete(server, HELLO_PROMPT).json, strict=True)
    text = completion.choices[0].text
    assert (text, completion.usage.completion_tokens) == (
        content_of(chat(server, max_tokens=16, **FIXED)),
        16,
    )
    tokens = call(server, "POST", "/tokenize", {"content": HELLO_PROMPT}).json["tokens"]
    other = complete(server, "x").json["choices"][0]["text"]
    assert complete(server, tokens).json["choices"][0]["text"] == text != other
    for batch in ([HELLO_PROMPT, "x"], [tokens, [ord("x")]]):
        answer = complete(server, batch, n=2).json
        assert [choice["index"] for choice in answer["choices"]] == [0, 1, 2, 3]
        assert [choice["text"] for choice in answer["choices"][::2]] == [text, other]
        assert answer["usage"]["prompt_tokens"] == len(tokens) + 1
    assert complete(server, "x", echo=True).json["choices"][0]["text"] == "x" + other


def test_a_streamed_completion_adds_up_with_its_logprobs(server):
    fields = {"logprobs": 2, "logit_bias": dict.fromkeys(range(128, 257), -100)}
    plain = Completion.model_validate(complete(server, "é!", **fields).json, strict=True).choices[0]
    stream = sdk(server).completions.create(model="any", prompt="é!", stream=True, extra_body=fields | FIXED)
    choices = [chunk.choices[0] for chunk in stream]
    assert "".join(choice.text for choice in choices) == plain.text == "".join(plain.logprobs.tokens)
    for key in ("tokens", "token_logprobs", "top_logprobs", "text_offset"):
        assert [entry for one in choices for entry in getattr(one.logprobs, key)] == getattr(
            plain.logprobs, key
        )
    for token, offset in zip(plain.logprobs.tokens, plain.logprobs.text_offset, strict=True):
        assert ("é!" + plain.text)[offset:].startswith(token)


def test_choices_come_in_turn_and_count_the_prompt_once(server):
    singles = [content_of(chat(server, seed=seed, ignore_eos=True)) for seed in (5, 6, 7)]
    answer = chat(server, n=3, **FIXED).json
    assert [choice["message"]["content"] for choice in answer["choices"]] == singles
    assert answer["usage"]["total_tokens"] == chat(server, **FIXED).json["usage"]["total_tokens"] + 16
    with sdk(server).chat.completions.stream(**chat_body(n=3), extra_body=FIXED) as stream:
        list(stream)
        streamed = stream.current_completion_snapshot.choices
    assert [(one.message.role, one.message.content) for one in streamed] == [
        ("assistant", text) for text in singles
    ]


def test_a_response_is_the_chats_reply(server):
    response = Response.model_validate(respond(server).json)
    assert response.output_text == content_of(chat(server, **FIXED))
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (response.usage.input_tokens, response.usage.output_tokens) == (24, 8)
    events = validated_events(respond(server, stream=True, include=["message.output_text.logprobs"]))
    kinds = [event.type.removeprefix("response.") for event in events]
    assert list(dict.fromkeys(kinds)) == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "incomplete"),
    ]
    expected = chat(server, logprobs=True, **FIXED).json["choices"][0]["logprobs"]["content"]
    assert [entry.model_dump() for entry in events[-1].response.output[0].content[0].logprobs] == expected


def test_input_items_are_the_same_conversation_as_messages(server):
    function = {"name": "f", "arguments": '{"a": 1}'}
    messages = [
        {"role": "system", "content": "Rules"},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Wait", "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": "Done"},
    ]
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Wait"}]},
        {"type": "function_call", "call_id": "c", **function},
        {"type": "function_call_output", "call_id": "c", "output": "Done"},
    ]
    expected = chat(server, messages=messages, **FIXED)
    response = Response.model_validate(respond(server, instructions="Rules", input=items).json)
    assert response.output_text == content_of(expected)
    assert response.usage.input_tokens_details.cached_tokens == expected.json["usage"]["prompt_tokens"] - 1


@pytest.mark.parametrize(
    ("ask", "fields", "param"),
    [
        (complete, {"prompt": []}, "prompt"),
        (complete, {"prompt": [512]}, "prompt"),
        (complete, {"prompt": "x", "suffix": "y"}, "suffix"),
        (complete, {"prompt": "x", "best_of": 2}, "best_of"),
        (complete, {"prompt": "x", "echo": True, "suffix": "y"}, "echo"),
        (complete, {"prompt": ["x"] * 65, "n": 2}, "n"),
        (respond, {"input": "x" * 40_000}, "input"),
        (respond, {"input": [{"type": "item_reference", "id": "x"}]}, "input[0].type"),
        (
            respond,
            {"input": [{"role": "user", "content": [{"type": "input_image"}]}]},
            "input[0].content[0].type",
        ),
        (respond, {"previous_response_id": "resp_1"}, "previous_response_id"),
        (respond, {"background": True}, "background"),
        (respond, {"tools": [{"type": "web_search"}]}, "tools[0].type"),
        (chat, {"messages": [{"role": "user", "content": ""}] * 10_001}, "messages"),
        (chat, {"tools": [{"function": {"name": f"f{i}"}} for i in range(513)]}, "tools"),
        (chat, {"response_format": {"type": "json_object"}, "ignore_eos": True}, "ignore_eos"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_offered_is_refused_by_name(server, ask, fields, param):
    answer = ask(server, **fields)
    assert (answer.status, answer.error["param"]) == (400, param)


def test_embeddings_without_a_model_for_them_get_a_clear_error(server):
    with pytest.raises(openai.BadRequestError, match="needs an embedding model.*--models"):
        sdk(server).embeddings.create(model="any", input="x")


def test_curl_needs_no_content_type(server):
    command = [
        "curl",
        "-sS",
        "--noproxy",
        "*",
        server.url + CHAT,
        "-d",
        json.dumps(chat_body("x" * 9000, **FIXED)),
    ]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)
    assert answer["usage"]["completion_tokens"] == 8


def test_a_stream_reports_its_place_in_the_queue_and_its_prefill(server):
    ahead = []
    for count in range(2):
        ahead.append(send(server, endless_body(n=128)))
        wait_for_load(server, 1, count)
    connection = send(server, chat_body("y" * 250, stream=True, return_progress=True))
    response = connection.getresponse()
    chunks = (json.loads(line[6:]) for line in response if line.startswith(b"data: {"))
    for position in (2, 1):
        assert next(chunk for chunk in chunks if "queue_position" in chunk)["queue_position"] == position
        ahead.pop().close()
    progress = [chunk["prompt_progress"] for chunk in chunks if "prompt_progress" in chunk]
    assert [(step["total"], step["cache"], step["processed"]) for step in progress] == [
        (269, 6, processed) for processed in (6, 106, 206, 269)
    ]
    assert b"progress" not in receive(send(server, chat_body(stream=True))).body


def test_sampling_defaults_come_from_the_models_files(programs, random_model, tmp_path):
    original = random_model("tiny", "f16", "hf")
    folder = shutil.copytree(original, tmp_path / "advised")
    advice = {"temperature": 1.7, "top_k": 300, "repetition_penalty": 1.5, "top_p": 7}
    (folder / "generation_config.json").write_text(json.dumps(advice))
    programs.run("convert", "--model", folder, "--output", tmp_path / "advised.gguf")

    plain = programs.serve("--model", original, "--nthreads", 1)
    fields = {"max_tokens": 40, **FIXED}
    expected = content_of(chat(plain, **fields, **advice | {"top_p": None, "repeat_last_n": -1}))
    assert expected != content_of(chat(plain, **fields))
    for model in (folder, tmp_path / "advised.gguf"):
        advised = programs.serve("--model", model, "--nthreads", 1)
        assert content_of(chat(advised, **fields)) == expected
        assert "top_p must be from 0 to 1" in advised.stderr
    overridden = {"temperature": 0.8, "top_k": 40, "repeat_penalty": 1}
    assert content_of(chat(advised, **fields, **overridden)) == content_of(chat(plain, **fields))
    flags = ["--prompt", "Hello", "--chat", "--seed", 5, "--ignore-eos", "--max-tokens", 40, "--json"]
    assert json.loads(programs.run("inference", "--model", folder, *flags).stdout)["text"] == expected
