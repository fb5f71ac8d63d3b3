"""However a reply is cut into tokens, every form of the answer has its reasoning, content and calls."""

import json
import random
from dataclasses import dataclass

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response

from support.api_client import call, chat, chat_body, sdk, validated_events
from support.parrot import Control, Parrot
from support.tool_templates import TEMPLATES

WORDS = [
    "plain",
    "é",
    "€",
    "😀",
    "<",
    "<tool",
    "</thi",
    "[TOOL",
    "{",
    "}",
    '"',
    "\\",
    "a\nb",
    "EN",
    "D",
    "END",
]
FUNCTIONS = [
    {"name": name, "parameters": {"type": "object", "properties": {"text": {"type": "string"}}}}
    for name in ("find", "find_all")
]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
CONTROLS = {"llama3": "<|python_tag|>", "mistral": "[TOOL_CALLS]"}


@dataclass
class Parts:
    reasoning: str
    content: str
    calls: list[tuple[str, str]]
    finish_reason: str


def spell_calls(syntax: str, calls: list[tuple[str, str]], rng: random.Random) -> str:
    key = "parameters" if syntax == "llama3" else "arguments"
    objects = [f'{{"name": "{name}", "{key}": {arguments}}}' for name, arguments in calls]
    if syntax == "llama3":
        return rng.choice(["", CONTROLS[syntax]]) + "; ".join(objects)
    if syntax == "mistral":
        return f"[TOOL_CALLS][{', '.join(objects)}]"
    return "\n".join(f"<tool_call>\n{one}\n</tool_call>" for one in objects)


def invent_reply(syntax: str, rng: random.Random) -> tuple[str, Parts]:
    """A reply's text, and the parts that it has when "END" stops it."""

    def words() -> str:
        return "x" + "".join(rng.choice(["", " "]) + rng.choice(WORDS) for _ in range(rng.randrange(6))) + "."

    reasoning = words() if syntax == "hermes" and rng.random() < 0.6 else ""
    calls = [
        (rng.choice(FUNCTIONS)["name"], json.dumps({"text": words()}, ensure_ascii=rng.random() < 0.3))
        for _ in range(rng.randrange(3))
    ]
    content = "" if calls and (syntax == "llama3" or rng.random() < 0.4) else words()
    text = f"<think>\n{reasoning}\n</think>\n\n" if reasoning else ""
    text += content + ("\n" if content and calls else "") + (spell_calls(syntax, calls, rng) if calls else "")
    if "END" in content:
        return text, Parts(reasoning, content[: content.index("END")], [], "stop")
    return text, Parts(reasoning, content, calls, "tool_calls" if calls else "stop")


def cut(text: str, control: str | None, rng: random.Random) -> list[bytes]:
    if control and control in text:
        before, after = text.split(control)
        return [*cut(before, None, rng), Control(control.encode()), *cut(after, None, rng)]
    rest, pieces, longest = text.encode(), [], rng.choice([3, 9, 40])
    while rest:
        size = rng.randint(1, longest)
        pieces.append(rest[:size])
        rest = rest[size:]
    return pieces


def parts_of_choice(choice) -> Parts:
    message = choice.message
    calls = [(one.function.name, one.function.arguments) for one in message.tool_calls or []]
    assert len({one.id for one in message.tool_calls or []}) == len(calls)
    reasoning = getattr(message, "reasoning_content", "")
    return Parts(reasoning, message.content or "", calls, choice.finish_reason)


def parts_of_response(response: Response) -> Parts:
    reasoning = "".join(item.content[0].text for item in response.output if item.type == "reasoning")
    calls = [(item.name, item.arguments) for item in response.output if item.type == "function_call"]
    assert response.status == "completed"
    return Parts(reasoning, response.output_text, calls, "tool_calls" if calls else "stop")


@pytest.mark.parametrize("syntax", TEMPLATES)
def test_every_form_of_answer_has_the_replys_parts(programs, tmp_path, syntax):
    rng, parrot = random.Random(syntax), Parrot()
    replies = [invent_reply(syntax, rng) for _ in range(16)]
    cases = [
        (parrot.learn(cut(text, control, rng)), parts)
        for text, parts in replies
        for control in (CONTROLS.get(syntax), None)
    ]
    assert {len(parts.calls) for _, parts in cases} == {0, 1, 2}
    server = programs.serve(
        "--model", parrot.write(tmp_path / "parrot.gguf", TEMPLATES[syntax]), "--nthreads", 1
    )
    client = sdk(server)

    for script, expected in cases:
        fields = {**script, "stop": "END", "max_tokens": 1000}
        plain = ChatCompletion.model_validate(chat(server, tools=TOOLS, **fields).json, strict=True)
        assert parts_of_choice(plain.choices[0]) == expected
        for event in chat(server, tools=TOOLS, stream=True, **fields).events[:-1]:
            ChatCompletionChunk.model_validate_json(event, strict=True)
        with client.chat.completions.stream(**chat_body(), extra_body={"tools": TOOLS, **fields}) as stream:
            assert parts_of_choice(stream.get_final_completion().choices[0]) == expected

        body = {
            "model": "any",
            "input": "Hello",
            "tools": [{"type": "function", **f} for f in FUNCTIONS],
            **fields,
        }
        response = Response.model_validate(call(server, "POST", "/v1/responses", body).json)
        assert parts_of_response(response) == expected
        events = validated_events(call(server, "POST", "/v1/responses", body | {"stream": True}))
        assert parts_of_response(events[-1].response) == expected
        deltas = "".join(event.delta for event in events if event.type.endswith(".delta"))
        assert deltas == expected.reasoning + expected.content + "".join(text for _, text in expected.calls)


def test_a_template_may_have_opened_the_reasoning(programs, tmp_path):
    parrot = Parrot()
    script = parrot.learn(["Let", " me see", "\n", Control(b"</think>"), "\n\n", '{"a": ', "1}"])
    template = TEMPLATES["generic"] + "<think>\n"
    server = programs.serve("--model", parrot.write(tmp_path / "parrot.gguf", template), "--nthreads", 1)
    for fields in ({}, {"response_format": {"type": "json_object"}}):
        answer = chat(server, **script, **fields, max_tokens=None).json
        message = answer["choices"][0]["message"]
        assert (message["reasoning_content"], message["content"]) == ("Let me see", '{"a": 1}')
        assert answer["usage"]["completion_tokens_details"]["reasoning_tokens"] == 4
    unthinking = chat(server, **script, reasoning_effort="none").json["choices"][0]["message"]
    assert "reasoning_content" not in unthinking and unthinking["content"].startswith("Let me see")


@pytest.mark.parametrize("syntax", TEMPLATES)
def test_with_tools_and_a_json_format_a_reply_is_json_or_calls(programs, tmp_path, syntax):
    rng, parrot = random.Random(syntax), Parrot()
    contents = [
        '{"name": "find", "parameters": {"text": "a"}}',
        '{"name": "find"}',
        '{"text": "<tool_call> or [TOOL_CALLS] or <|python_tag|>"}',
    ]
    calls = [("find", '{"text": "a"}')]
    spelled = spell_calls(syntax, calls, rng)
    if syntax == "llama3":
        spelled = CONTROLS[syntax] + spelled.removeprefix(CONTROLS[syntax])
    replies = {text: Parts("", text, [], "stop") for text in contents}
    replies[spelled] = Parts("", "", calls, "tool_calls")
    cases = [(parrot.learn(cut(text, CONTROLS.get(syntax), rng)), parts) for text, parts in replies.items()]
    server = programs.serve(
        "--model", parrot.write(tmp_path / "parrot.gguf", TEMPLATES[syntax]), "--nthreads", 1
    )
    for script, expected in cases:
        answer = chat(server, tools=TOOLS, response_format={"type": "json_object"}, max_tokens=200, **script)
        assert parts_of_choice(ChatCompletion.model_validate(answer.json).choices[0]) == expected


def test_reasoning_that_reaches_its_bound_is_ended_for_the_model(programs, tmp_path):
    parrot = Parrot()
    # Within reasoning a call's marker is text, whatever blanks came first.
    endless = parrot.learn(["<think>", *["so"] * 300])
    padded = parrot.learn(["\t\n\n\n\n<think>", *["so"] * 254, "<tool_call>", *["so"] * 50])
    server = programs.serve(
        "--model", parrot.write(tmp_path / "parrot.gguf", TEMPLATES["hermes"]), "--nthreads", 1
    )

    def reply(script: dict, **fields) -> Parts:
        answer = chat(server, **script, max_tokens=280, **fields)
        assert answer.status == 200, answer.body
        return parts_of_choice(ChatCompletion.model_validate(answer.json).choices[0])

    for fields in ({}, {"tools": TOOLS}):
        assert reply(endless, reasoning_effort="minimal", **fields).reasoning == "so" * 255
        assert reply(padded, reasoning_effort="minimal", **fields).reasoning == "so" * 254 + "<tool_call>"
    assert reply(endless, reasoning_effort="low").reasoning == "so" * 279
    shaped = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"const": 7}}}
    assert reply(endless, reasoning={"max_tokens": 4}, response_format=shaped) == Parts(
        "sososo", "7", [], "stop"
    )


def test_a_responses_logprobs_are_those_of_its_message(programs, tmp_path):
    parrot, message = Parrot(), [b"\xc3", b"\xa9", b" ", b"<", b"b"]
    reasonings = [
        [],
        ["<think>", "so", "\n", "</think>", "\n\n"],
        ["\n", "<th", "ink>", "so", "</", "think", ">", "\n", "\n"],
        ["<think>", "\n\n", "</think>", "\n\n"],
    ]
    calls = ["\n", "<tool_call>", '{"name": "find", "arguments": ', "{}}", "</tool_call>"]
    scripts = [parrot.learn([*start, *message, *end]) for start in reasonings for end in ([], calls)]
    server = programs.serve(
        "--model", parrot.write(tmp_path / "parrot.gguf", TEMPLATES["hermes"]), "--nthreads", 1
    )
    tools = [{"type": "function", **function} for function in FUNCTIONS]
    for script in scripts:
        body = {"model": "any", "input": "Hi", "tools": tools, "top_logprobs": 1, "stream": True, **script}
        events = validated_events(call(server, "POST", "/v1/responses", body))
        [part] = next(item.content for item in events[-1].response.output if item.type == "message")
        assert (part.text, [bytes(entry.bytes) for entry in part.logprobs]) == ("é <b", message)
        deltas = [event for event in events if event.type == "response.output_text.delta"]
        assert sum(len(event.logprobs) for event in deltas) == len(message)
