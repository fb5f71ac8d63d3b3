"""Tools and structured output on a random model, where only the grammar makes a reply sound."""

import enum
import itertools
import json
import re

import jsonschema
import openai
import pydantic
import pytest

from support.api_client import call, chat, chat_body, sdk
from support.tool_templates import DIALECT_TEMPLATES

WEATHER = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 6},
        "days": {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 7}, "maxItems": 3},
    },
    "required": ["city", "days"],
    "additionalProperties": False,
}
NOTHING = {"type": "object", "properties": {}, "additionalProperties": False}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": "Forecasts", "parameters": WEATHER}},
    {"type": "function", "function": {"name": "time"}},
]
HISTORY = [
    {"role": "system", "content": "FIRST_RULE"},
    {"role": "developer", "content": "SECOND_RULE"},
    {"role": "user", "content": [{"type": "text", "text": "QUESTION"}]},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {
                "id": "call_1",
                "type": "function",
                "function": {"name": "weather", "arguments": '{"city": "OSLO"}'},
            },
            {
                "id": "call_2",
                "type": "function",
                "function": {"name": "weather", "arguments": '{"city": "ROME"}'},
            },
        ],
    },
    {"role": "tool", "tool_call_id": "call_1", "content": "RAIN"},
    {"role": "tool", "tool_call_id": "call_2", "content": [{"type": "text", "text": "SUN"}]},
]
SHOWN = ["FIRST_RULE", "SECOND_RULE", "QUESTION", "Forecasts", "OSLO", "ROME", "RAIN", "SUN"]


def serve_with(programs, model, template_file):
    return programs.serve("--model", model, "--chat-template-file", template_file, "--nthreads", 1)


def logged_dialect(server) -> str:
    return re.search(r"dialect is (.*)|by the (generic) prompt", server.stderr).expand(r"\1\2")


@pytest.fixture(scope="module", params=DIALECT_TEMPLATES)
def server(request, module_programs, tiny_model):
    template = module_programs.folder / f"{request.param}.jinja"
    template.write_text(DIALECT_TEMPLATES[request.param])
    server = serve_with(module_programs, tiny_model, template)
    assert logged_dialect(server) == request.param
    return server


def sound_calls(server, seed: int, **fields) -> list[str]:
    """Returns the names."""
    fields = {
        "tools": TOOLS,
        "max_tokens": None,
        "reasoning_effort": "none",
        "temperature": 2,
        "min_p": 0,
        "top_p": 1,
        **fields,
    }
    choice = chat(server, seed=seed, **fields).json["choices"][0]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", None)
    functions = [one["function"] for one in choice["message"]["tool_calls"]]
    for function in functions:
        schema = {"weather": WEATHER, "time": NOTHING}[function["name"]]
        jsonschema.validate(json.loads(function["arguments"]), schema)
    return [function["name"] for function in functions]


def prompt_of(server, messages: list, **fields) -> str:
    answer = call(server, "POST", "/apply-template", {"messages": messages, "tools": TOOLS, **fields})
    assert answer.status == 200, answer.body
    return answer.json["prompt"]


def test_tool_choice_is_enforced(server):
    required = [sound_calls(server, seed, tool_choice="required") for seed in range(12)]
    assert {name for names in required for name in names} == {"weather", "time"}
    more = (sound_calls(server, seed, tool_choice="required") for seed in range(12, 40))
    has_parallel_calls = any(len(names) > 1 for names in itertools.chain(required, more))
    assert has_parallel_calls == (logged_dialect(server) != "harmony")
    named = {"type": "function", "function": {"name": "weather"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [named]}}
    for seed in range(4):
        assert sound_calls(server, seed, tool_choice=named) == ["weather"]
        assert set(sound_calls(server, seed, tool_choice=allowed)) == {"weather"}
        assert len(sound_calls(server, seed, tool_choice="required", parallel_tool_calls=False)) == 1
    assert "Forecasts" not in prompt_of(server, HISTORY, tool_choice="none")


def test_all_of_a_tool_conversation_reaches_the_model(server):
    prompt = prompt_of(server, HISTORY)
    assert [word for word in SHOWN if prompt.count(word) != 1] == []


REAL_TEMPLATES = {
    "HuggingFaceTB-SmolLM3-3B": "generic",  # a copy without the tools
    "LFM2.5-8B-A1B": "LFM",
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use": "Hermes",
    "Qwen-Qwen2.5-7B-Instruct": "Hermes",
    "Qwen-Qwen3-0.6B": "Hermes",
    "Qwen3-Coder": "Qwen XML",
    "Qwen3.5-4B": "Qwen XML",
    "deepseek-ai-DeepSeek-R1-Distill-Llama-8B": "generic",
    "google-gemma-2-2b-it": "generic",
    "google-gemma-4-31B-it": "Gemma 4",
    "ibm-granite-granite-4.1": "Hermes",
    "meta-llama-Llama-3.1-8B-Instruct": "Llama 3",
    "meta-llama-Llama-3.2-3B-Instruct": "Llama 3",
    "microsoft-Phi-3.5-mini-instruct": "generic",
    "mistralai-Mistral-Nemo-Instruct-2407": "Mistral (list)",
    "openai-gpt-oss-120b": "harmony",
    "unsloth-mistral-Devstral-Small-2507": "Mistral (named)",
}


@pytest.mark.parametrize(("name", "dialect"), REAL_TEMPLATES.items())
def test_real_templates_take_any_conversation_and_get_their_own_dialect(
    programs, tiny_model, shared_data, name, dialect
):
    server = serve_with(programs, tiny_model, next(shared_data.glob(f"*/{name}.jinja")))
    assert logged_dialect(server) == dialect
    later = [
        {"role": "user", "content": "MORE"},
        {"role": "system", "content": "NEWS"},
        {"role": "user", "content": "LAST"},
    ]
    for messages, words in ((HISTORY, SHOWN), (HISTORY + later, [*SHOWN, "MORE", "NEWS", "LAST"])):
        prompt = prompt_of(server, messages)
        assert [word for word in words if word not in prompt] == []
        assert ("You can call these tools" in prompt) == (dialect == "generic")
    assert prompt_of(server, [*HISTORY, {"role": "assistant", "content": "It is "}]).endswith("It is ")
    cut_short = {"id": "c", "function": {"name": "time", "arguments": '{"zone": "UT'}}
    assert "zone" in prompt_of(server, [*HISTORY, {"role": "assistant", "tool_calls": [cut_short]}])
    assert len(sound_calls(server, 1, tool_choice="required", parallel_tool_calls=False)) == 1


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Leaf(pydantic.BaseModel):
    colour: Colour
    size: int | None = pydantic.Field(ge=0, le=99)


class Twig(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=5)
    leaves: list[Leaf] = pydantic.Field(min_length=1, max_length=3)
    end: Leaf | bool


@pytest.fixture(scope="module")
def cluster(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1, "--local-workers", 2)


def test_the_sdks_helpers_parse_structured_output(cluster):
    client = sdk(cluster)
    twigs = []
    for seed in range(6):
        body = chat_body(max_tokens=4000, seed=seed, response_format=Twig)
        twigs.append(client.chat.completions.parse(**body).choices[0].message.parsed)
        assert isinstance(twigs[-1], Twig)
        with client.chat.completions.stream(**body) as stream:
            assert stream.get_final_completion().choices[0].message.parsed == twigs[-1]
    assert len({twig.model_dump_json() for twig in twigs}) == 6
    assert isinstance(client.responses.parse(model="any", input="Hi", text_format=Twig).output_parsed, Twig)

    tools = [openai.pydantic_function_tool(Twig)]
    body = chat_body(max_tokens=4000, tools=tools, tool_choice="required", parallel_tool_calls=False)
    [made] = client.chat.completions.parse(**body).choices[0].message.tool_calls
    assert isinstance(made.function.parsed_arguments, Twig)


def test_json_object_gives_an_object(cluster):
    closing = {ord(symbol): 2 for symbol in '"}]'}
    for seed in range(8):
        fields = {"response_format": {"type": "json_object"}, "logit_bias": closing, "max_tokens": 5000}
        choice = chat(cluster, seed=seed, **fields).json["choices"][0]
        assert choice["finish_reason"] == "stop"
        assert isinstance(json.loads(choice["message"]["content"]), dict)


@pytest.mark.parametrize("temperature", [0, 0.8])
def test_a_constrained_reply_is_the_same_on_one_node_and_with_all_logits(
    cluster, programs, tiny_model, temperature
):
    alone = programs.serve("--model", tiny_model, "--nthreads", 1)

    def same_message(**fields) -> dict:
        fields |= {"max_tokens": 4000, "seed": 1, "temperature": temperature}
        answers = [chat(cluster, **fields), chat(cluster, logprobs=True, **fields), chat(alone, **fields)]
        messages = [answer.json["choices"][0]["message"] for answer in answers]
        for message in messages:
            message["tool_calls"] = [one["function"] for one in message.get("tool_calls", [])]
        assert messages[0] == messages[1] == messages[2]
        return messages[0]

    [made] = same_message(tools=TOOLS[:1], tool_choice="required", parallel_tool_calls=False)["tool_calls"]
    jsonschema.validate(json.loads(made["arguments"]), WEATHER)
    shaped = {"type": "json_schema", "json_schema": {"name": "x", "schema": Twig.model_json_schema()}}
    Twig.model_validate_json(same_message(response_format=shaped)["content"])


def test_an_unsupported_keyword_is_refused_by_name_if_strict(cluster):
    schema = {"type": "object", "properties": {"a": {"type": "array", "uniqueItems": True}}}

    def with_format(strict: bool):
        form = {"name": "x", "schema": schema, "strict": strict}
        return chat(cluster, response_format={"type": "json_schema", "json_schema": form})

    assert with_format(False).status == 200
    answer = with_format(True)
    assert (answer.status, answer.error["param"]) == (400, "response_format.json_schema.schema")
    assert "uniqueItems" in answer.error["message"]

    def tool(strict: bool) -> list:
        return [{"type": "function", "function": {"name": "f", "parameters": schema, "strict": strict}}]

    assert [chat(cluster, tools=tool(strict)).status for strict in (False, True)] == [200, 400]
