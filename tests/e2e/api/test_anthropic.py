"""Anthropic's API through its SDK. Prompts are compared with those of the same chats in OpenAI's form."""

import json

import anthropic
import pytest

from support.agent_model import ANSWER, ARGUMENTS, GREETING, QUESTION, READING, SCHEMA, THOUGHT
from support.api_client import call, rendered

TOOL = {"name": "get_temperature", "description": "Reads a thermometer.", "input_schema": SCHEMA}
FUNCTION = {"name": TOOL["name"], "description": TOOL["description"], "parameters": SCHEMA}
THINKING = {"type": "enabled", "budget_tokens": 1024}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}


def client_of(server, **options) -> anthropic.Anthropic:
    return anthropic.Anthropic(
        base_url=server.url,
        max_retries=0,
        http_client=anthropic.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
        **(options or {"api_key": "none"}),
    )


@pytest.fixture(params=["plain", "streamed"])
def ask(request, agent):
    messages = client_of(agent).messages

    def create(**fields):
        fields = {"model": "any", "max_tokens": 100, "messages": [QUESTION], **fields}
        if request.param == "plain":
            return messages.create(**fields)
        with messages.stream(**fields) as stream:
            return stream.get_final_message()

    return create


def text_blocks(*texts: str) -> list[dict]:
    return [{"type": "text", "text": text} for text in texts]


def prompt_size(server, **fields) -> int:
    return len(call(server, "POST", "/tokenize", {"content": rendered(server, **fields)}).json["tokens"])


def test_a_tool_is_called_after_thinking_and_its_result_is_used(ask):
    first = ask(tools=[TOOL], thinking=THINKING)
    thought, use = first.content
    assert (thought.type, thought.thinking, bool(thought.signature)) == ("thinking", THOUGHT, True)
    assert (use.type, use.name, use.input, first.stop_reason) == (
        "tool_use",
        TOOL["name"],
        ARGUMENTS,
        "tool_use",
    )

    result = {"type": "tool_result", "tool_use_id": use.id, "content": READING}
    history = [
        QUESTION,
        {"role": "assistant", "content": first.content},
        {"role": "user", "content": [result]},
    ]
    last = ask(tools=[TOOL], thinking=THINKING, messages=history)
    assert ([block.text for block in last.content], last.stop_reason) == ([ANSWER], "end_turn")


def test_a_model_thinks_only_if_asked(ask):
    for fields in ({}, {"thinking": {"type": "disabled"}}, {"output_config": {"effort": "high"}}):
        message = ask(**fields)
        assert [block.text for block in message.content] == [GREETING]
        assert message.usage.output_tokens == len(GREETING.split()) + 1
    assert [block.type for block in ask(thinking={"type": "adaptive"}).content] == ["thinking", "text"]


def test_the_reasons_to_stop(ask):
    stopped = ask(stop_sequences=["never", ", how"])
    assert (stopped.content[0].text, stopped.stop_reason) == ("Hello there", "stop_sequence")
    assert stopped.stop_sequence == ", how"
    cut = ask(max_tokens=1)
    assert (cut.content[0].text, cut.stop_reason, cut.stop_sequence) == ("Hello", "max_tokens", None)
    assert ask(max_tokens=0).content == []


def test_a_call_that_is_cut_short_still_has_an_object(ask):
    message = ask(tools=[TOOL], max_tokens=4)
    assert (message.content[0].input, message.stop_reason) == ({}, "max_tokens")


def test_the_billing_line_does_not_defeat_the_cache(ask, agent):
    def with_billing(number: int):
        return ask(
            system=text_blocks(f"x-anthropic-billing-header: cc_version=2; cch={number};", "Be brief.")
        )

    with_billing(1)
    usage = with_billing(2).usage
    messages = [{"role": "system", "content": "Be brief."}, QUESTION]
    assert usage.input_tokens == 1
    assert usage.cache_read_input_tokens + 1 == prompt_size(agent, messages=messages, enable_thinking=False)


def test_every_kind_of_block_reaches_the_prompt(agent):
    document = {
        "type": "document",
        "title": "Notes",
        "source": {"type": "text", "media_type": "text/plain", "data": "Cold."},
    }
    uses = [{"type": "tool_use", "id": name, "name": "f", "input": ARGUMENTS} for name in "ab"]
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": [*text_blocks("Seen:"), IMAGE]},
        {"type": "tool_result", "tool_use_id": "b", "content": "No sensor", "is_error": True},
    ]
    messages = [
        {"role": "user", "content": [document, *text_blocks("Well?")]},
        {"role": "system", "content": text_blocks("Later rule")},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": ""}, *uses]},
        {"role": "user", "content": [*results, *text_blocks("Go on")]},
    ]
    calls = [{"id": name, "function": {"name": "f", "arguments": json.dumps(ARGUMENTS)}} for name in "ab"]
    expected = [
        {"role": "system", "content": "One\n\nTwo"},
        {"role": "user", "content": "Notes\n\nCold.\n\nWell?"},
        {"role": "system", "content": "Later rule"},
        {"role": "assistant", "reasoning_content": "Hm", "tool_calls": calls},
        {"role": "tool", "content": "Seen:\n\n[An image was left out here, because you can read only text.]"},
        {"role": "tool", "content": "The call failed: No sensor"},
        {"role": "user", "content": "Go on"},
    ]
    fields = {"model": "any", "system": text_blocks("One", "Two"), "messages": messages, "tools": [TOOL]}
    client = client_of(agent)
    count = client.messages.count_tokens(**fields).input_tokens
    client.messages.create(**fields, max_tokens=1)
    same = {
        "messages": expected,
        "tools": [{"function": FUNCTION}],
        "enable_thinking": False,
        "max_tokens": 1,
    }
    usage = call(agent, "POST", "/v1/chat/completions", same).json["usage"]
    assert usage["prompt_tokens"] == count == usage["prompt_tokens_details"]["cached_tokens"] + 1


def test_tool_choice_and_a_format_bind_a_random_model(programs, tiny_model):
    messages = client_of(programs.serve("--model", tiny_model, "--nthreads", 1)).messages
    schema = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
    tools = [
        {"name": name, "input_schema": schema | {"additionalProperties": False}} for name in ("lamp", "fan")
    ]
    fields = {"model": "any", "max_tokens": 900, "messages": [QUESTION], "extra_body": {"seed": 1}}
    [use] = messages.create(**fields, tools=tools, tool_choice={"type": "tool", "name": "fan"}).content
    assert (use.name, list(use.input)) == ("fan", ["on"])
    choice = {"type": "any", "disable_parallel_tool_use": True}
    assert [use.type for use in messages.create(**fields, tools=tools, tool_choice=choice).content] == [
        "tool_use"
    ]
    output = {"format": {"type": "json_schema", "schema": tools[0]["input_schema"]}}
    assert list(json.loads(messages.create(**fields, output_config=output).content[0].text)) == ["on"]
    output["format"]["schema"] = {"type": "array", "uniqueItems": True}
    with pytest.raises(anthropic.BadRequestError, match="uniqueItems"):
        messages.create(**fields, output_config=output)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, 'a block of type "image" is not supported'),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "web_search_20250305"),
        ({"tools": [TOOL], "tool_choice": {"type": "tool", "name": "other"}}, "tool_choice.name must be"),
        (
            {"messages": [{"role": "user", "content": "x" * 5000}]},
            r"prompt is too long: 50\d\d tokens > 4095 maximum",
        ),
    ],
)
def test_refusals_come_before_a_stream_and_in_this_apis_form(ask, fields, words):
    with pytest.raises(anthropic.BadRequestError) as raised:
        ask(**fields)
    assert anthropic.types.ErrorResponse(**raised.value.body).error.type == "invalid_request_error"
    raised.match(words)


def test_the_key_is_taken_from_either_header(programs, tiny_model):
    server = programs.serve(
        "--model", tiny_model, "--nthreads", 1, "--api-key", "secret", "--max-seq-len", 512
    )
    for options in (
        {"api_key": "secret"},
        {"auth_token": "secret"},
        {"auth_token": "other", "default_headers": {"x-api-key": "secret"}},
    ):
        [model] = client_of(server, **options).models.list()
        assert (model.id, model.max_input_tokens) == ("random", 512)
    assert call(server, "GET", "/v1/models", headers={"x-api-key": "secret"}).status == 200
    with pytest.raises(anthropic.AuthenticationError) as raised:
        client_of(server, api_key="wrong").messages.create(model="any", max_tokens=1, messages=[QUESTION])
    assert raised.value.body["error"] == {"type": "authentication_error", "message": "the API key is wrong"}
