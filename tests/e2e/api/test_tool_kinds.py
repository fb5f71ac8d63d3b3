"""Namespaces, custom tools and results that are not text, as Codex sends them."""

import json
import re

import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from support.api_client import CHAT, call, chat_body, rendered, validated_events
from support.parrot import Parrot
from support.tool_templates import TEMPLATES

PATCH = '*** Begin Patch\n+print("é\\n")\n*** End Patch'
FUNCTION = {"type": "function", "name": "f", "description": "Does."}
SPACE = {"type": "namespace", "name": "n", "description": "About n.", "tools": [FUNCTION]}
LARK = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin Patch"'}
CUSTOM = {"type": "custom", "name": "patch", "format": LARK}


def written(name: str, arguments: dict) -> str:
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


parrot = Parrot()
IN_SPACE = parrot.learn([written("n__f", {})])
PATCHES = parrot.learn(re.findall(".{1,7}", written("patch", {"input": PATCH}) + written("f", {}), re.DOTALL))


@pytest.fixture(scope="module")
def server(module_programs):
    model = parrot.write(module_programs.folder / "parrot.gguf", TEMPLATES["hermes"])
    return module_programs.serve("--model", model, "--nthreads", 1, "--max-seq-len", 4096)


def respond(server, **fields) -> Response:
    """Checks that the stream tells the same."""
    body = {"input": "Hi", **fields}
    response = Response.model_validate(call(server, "POST", "/v1/responses", body).json)
    events = validated_events(call(server, "POST", "/v1/responses", body | {"stream": True}))
    done = [event.item for event in events if event.type == "response.output_item.done"]
    ids = {"id", "call_id"}
    assert [item.model_dump(exclude=ids) for item in done] == [
        item.model_dump(exclude=ids) for item in response.output
    ]
    inputs = "".join(event.delta for event in events if event.type == "response.custom_tool_call_input.delta")
    assert inputs == "".join(item.input for item in done if item.type == "custom_tool_call")
    return response


def assert_same_prompt(server, response_fields: dict, chat_fields: dict) -> None:
    call(server, "POST", "/v1/responses", response_fields | {"max_output_tokens": 1, "cache_salt": "same"})
    usage = call(server, "POST", CHAT, chat_fields | {"max_tokens": 1, "cache_salt": "same"}).json["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] == usage["prompt_tokens"] - 1


def test_a_call_names_its_namespace_apart_also_in_the_history(server):
    [made] = respond(server, tools=[FUNCTION, SPACE], **IN_SPACE).output
    assert (made.type, made.namespace, made.name) == ("function_call", "n", "f")

    question = {"role": "user", "content": "Hi"}
    image = {"type": "input_image", "image_url": "data:image/png;base64,AA=="}
    result = {
        "type": "function_call_output",
        "call_id": made.call_id,
        "output": [{"type": "input_text", "text": "Seen"}, image],
    }
    messages = [
        question,
        {"role": "assistant", "tool_calls": [{"function": {"name": "n__f", "arguments": "{}"}}]},
        {"role": "tool", "content": "Seen\n[An image was left out here, because you can read only text.]"},
    ]
    assert_same_prompt(
        server,
        {"input": [question, made.to_dict(), result], "tools": [SPACE]},
        {"messages": messages, "tools": [{"function": {"name": "n__f", "description": "About n.\n\nDoes."}}]},
    )


def test_a_custom_tool_gets_free_text(server):
    made, other = respond(server, tools=[CUSTOM, FUNCTION], **PATCHES).output
    assert (made.type, made.name, made.input, other.type) == (
        "custom_tool_call",
        "patch",
        PATCH,
        "function_call",
    )

    question = {"role": "user", "content": "Hi"}
    result = {"type": "custom_tool_call_output", "call_id": made.call_id, "output": "Done"}
    past = {
        "role": "assistant",
        "tool_calls": [{"type": "custom", "custom": {"name": "patch", "input": PATCH}}],
    }
    messages = [question, past, {"role": "tool", "content": "Done"}]
    assert json.dumps({"input": PATCH}, ensure_ascii=False) in rendered(server, messages=messages)
    assert_same_prompt(server, {"input": [question, made.to_dict(), result]}, {"messages": messages})
    assert "Begin Patch" in rendered(server, messages=[question], tools=[CUSTOM])


def test_a_custom_call_that_is_cut_short_keeps_its_input_so_far(server):
    inputs = [
        respond(server, tools=[CUSTOM], max_output_tokens=count, **PATCHES).output[0].input
        for count in range(9, 15)
    ]
    assert all(text and PATCH.startswith(text) for text in inputs)


def test_a_chat_completion_takes_custom_tools_too(server):
    tools = [{"type": "custom", "custom": {"name": "patch"}}, {"type": "function", "function": {"name": "f"}}]
    body = chat_body(tools=tools, max_tokens=None, **PATCHES)
    made, other = (
        ChatCompletion.model_validate(call(server, "POST", CHAT, body).json).choices[0].message.tool_calls
    )
    assert (made.custom.name, made.custom.input, other.function.name) == ("patch", PATCH, "f")
    chunks = [json.loads(event) for event in call(server, "POST", CHAT, body | {"stream": True}).events[:-1]]
    deltas = [delta for chunk in chunks for delta in chunk["choices"][0]["delta"].get("tool_calls", [])]
    assert [delta["custom"]["input"] for delta in deltas if delta["index"] == 0] == [PATCH]


def test_a_regular_expression_binds_a_custom_tools_input(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1)
    tool = {
        "type": "custom",
        "name": "dial",
        "format": {"type": "grammar", "syntax": "regex", "definition": "[0-9]{4}|none"},
    }
    space = SPACE | {"tools": [FUNCTION, tool]}
    choice = {"type": "custom", "namespace": "n", "name": "dial"}
    [made] = respond(server, tools=[space], tool_choice=choice, seed=1).output
    assert made.namespace == "n"
    assert re.fullmatch("[0-9]{4}|none", made.input)


def test_names_that_would_clash_are_refused(server):
    answer = call(
        server, "POST", "/v1/responses", {"input": "Hi", "tools": [FUNCTION | {"name": "n__f"}, SPACE]}
    )
    assert (answer.status, answer.error["param"]) == (400, "tools[1].tools[0].name")
