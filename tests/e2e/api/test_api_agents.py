"""What agents do with a real model, through the official SDK and through LangChain."""

import json

import httpx
import pydantic
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from support import real_model as real
from support.api_client import sdk

pytestmark = pytest.mark.slow

QUESTION = "What is the temperature in Paris right now?"
WEATHER = {
    "name": "get_temperature",
    "description": "Gives the current temperature in a city",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
RESULT = "The temperature in Paris is 23 degrees."
GREEDY = {"model": "any", "temperature": 0}


class Person(pydantic.BaseModel):
    name: str
    age: int


@pytest.fixture(scope="module")
def server(module_programs, real_model):
    return module_programs.serve("--model", real_model, "--quantize", "q8_0")


def round_trip(server, **fields) -> None:
    completions = sdk(server).chat.completions
    messages = [{"role": "user", "content": QUESTION}]
    settings = {"tools": [{"type": "function", "function": WEATHER}], "max_tokens": 100, **GREEDY}
    choice = completions.create(messages=messages, parallel_tool_calls=False, **settings, **fields).choices[0]
    [made] = choice.message.tool_calls
    assert (choice.finish_reason, made.function.name) == ("tool_calls", "get_temperature")
    assert json.loads(made.function.arguments) == {"city": "Paris"}

    messages += [choice.message, {"role": "tool", "tool_call_id": made.id, "content": RESULT}]
    fields.pop("tool_choice", None)
    with completions.stream(messages=messages, model="any", extra_body=settings | fields) as stream:
        assert "23" in stream.get_final_completion().choices[0].message.content


def test_a_tool_round_trip_with_a_template_that_knows_no_tools(server):
    round_trip(server, tool_choice="required")


@pytest.mark.large_model
def test_smollm3_reasons_and_calls_a_tool_of_its_own_accord(programs, published_model):
    server = programs.serve("--model", published_model(real.SMOLLM3), "--quantize", "q8_0", ready=False)
    server.wait_ready(real.LARGE_DEADLINE)
    round_trip(server, reasoning_effort="none")

    # Without a system message, the template adds 200 tokens that ask for long thoughts.
    messages = [{"role": "system", "content": "Think briefly."}, {"role": "user", "content": QUESTION}]
    tools = [{"type": "function", "function": WEATHER}]
    reply = sdk(server).chat.completions.create(messages=messages, tools=tools, max_tokens=300, **GREEDY)
    message = reply.choices[0].message
    assert "Paris" in message.reasoning_content and "think>" not in message.reasoning_content
    assert [json.loads(made.function.arguments) for made in message.tool_calls] == [{"city": "Paris"}]


def test_a_tool_round_trip_through_responses(server):
    responses = sdk(server).responses
    settings = {"tools": [{"type": "function", **WEATHER}], "max_output_tokens": 100, **GREEDY}
    items = [{"role": "user", "content": QUESTION}]
    named = {"type": "function", "name": "get_temperature"}
    with responses.stream(input=items, tool_choice=named, **settings) as stream:
        [made] = stream.get_final_response().output
    assert json.loads(made.arguments) == {"city": "Paris"}
    items += [made, {"type": "function_call_output", "call_id": made.call_id, "output": RESULT}]
    assert "23" in responses.create(input=items, **settings).output_text


def test_parse_extracts_the_facts(server):
    messages = [{"role": "user", "content": "Extract the person: Ada is 36 years old."}]
    completion = sdk(server).chat.completions.parse(
        messages=messages, response_format=Person, max_tokens=100, **GREEDY
    )
    assert completion.choices[0].message.parsed == Person(name="Ada", age=36)


def test_a_started_answer_is_continued(server):
    messages = [
        {"role": "user", "content": "What is the capital of France?"},
        {"role": "assistant", "content": "The capital of France is"},
    ]
    completion = sdk(server).chat.completions.create(messages=messages, max_tokens=2, **GREEDY)
    assert completion.choices[0].message.content.startswith(" Paris")


@pytest.mark.parametrize("use_responses_api", [False, True])
def test_langchain(server, use_responses_api):
    @tool
    def get_temperature(city: str) -> str:
        """Gives the current temperature in a city"""
        return RESULT.replace("Paris", city)

    model = ChatOpenAI(
        base_url=f"{server.url}/v1",
        api_key="none",
        max_tokens=100,
        use_responses_api=use_responses_api,
        http_client=httpx.Client(trust_env=False),
        **GREEDY,
    )
    question = "What is the capital of France? Answer in one sentence."
    answer = model.invoke(question)
    assert "Paris" in answer.text and answer.usage_metadata["output_tokens"] > 3
    assert "".join(chunk.text for chunk in model.stream(question)) == answer.text
    extract = model.with_structured_output(Person)
    assert extract.invoke("Extract the person: Ada is 36 years old.") == Person(name="Ada", age=36)

    messages = [HumanMessage(QUESTION)]
    messages.append(model.bind_tools([get_temperature], tool_choice="get_temperature").invoke(messages))
    messages.append(get_temperature.invoke(messages[-1].tool_calls[0]))
    assert "23" in model.bind_tools([get_temperature]).invoke(messages).text
