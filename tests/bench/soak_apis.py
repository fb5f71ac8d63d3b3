"""For the soak test: how each API asks for a reply, and what in its answer must not vary."""

import collections
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from support.api_client import CHAT, Answer, validated_events

Json = dict[str, Any]
Demand = Literal["text", "may call", "must call", "schema"]

COMPLETIONS = "/v1/completions"
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 8}, "unit": {"enum": ["celsius", "kelvin"]}},
    "required": ["city", "unit"],
}


@dataclass(frozen=True)
class Question:
    """A request in no API's form. An API leaves out what it cannot ask for."""

    model: str
    messages: list[Json]
    seed: int
    temperature: float
    max_tokens: int
    stream: bool
    choices: int
    demand: Demand

    @property
    def prompt(self) -> str:
        return "\n".join(message["content"] for message in self.messages)

    @property
    def has_tools(self) -> bool:
        return self.demand in ("may call", "must call")


class Reply(NamedTuple):
    """One choice, streamed or not."""

    text: str
    calls: str
    end: str


def common_fields(question: Question) -> Json:
    names = ("model", "seed", "temperature", "max_tokens", "stream")
    return {name: getattr(question, name) for name in names}


def openai_fields(question: Question) -> Json:
    body = common_fields(question)
    if question.has_tools:
        body["tools"] = [{"type": "function", "name": "weather", "parameters": SCHEMA}]
    if question.demand == "must call":
        body |= {"tool_choice": "required", "parallel_tool_calls": False}
    return body


def chat_request(question: Question) -> Json:
    body = openai_fields(question) | {"messages": question.messages, "n": question.choices}
    if question.demand == "schema":
        body["response_format"] = {"type": "json_schema", "schema": SCHEMA}
    return body


def completion_request(question: Question) -> Json:
    return common_fields(question) | {"prompt": question.prompt, "n": question.choices}


def response_request(question: Question) -> Json:
    body = openai_fields(question) | {"input": question.messages}
    if question.demand == "schema":
        body["text"] = {"format": {"type": "json_schema", "name": "weather", "schema": SCHEMA}}
    return body


def anthropic_request(question: Question) -> Json:
    body = common_fields(question) | {"messages": question.messages}
    if question.has_tools:
        body["tools"] = [{"name": "weather", "input_schema": SCHEMA}]
    if question.demand == "must call":
        body["tool_choice"] = {"type": "any", "disable_parallel_tool_use": True}
    if question.demand == "schema":
        body["output_config"] = {"format": {"type": "json_schema", "schema": SCHEMA}}
    return body


def ollama_fields(question: Question) -> Json:
    options = {"seed": question.seed, "temperature": question.temperature, "num_predict": question.max_tokens}
    body = {"model": question.model, "stream": question.stream, "options": options}
    return body | {"format": SCHEMA} if question.demand == "schema" else body


def ollama_chat_request(question: Question) -> Json:
    body = ollama_fields(question) | {"messages": question.messages}
    if question.has_tools:
        body["tools"] = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    return body


def ollama_generate_request(question: Question) -> Json:
    return ollama_fields(question) | {"prompt": question.prompt}


def read_choices(answer: Answer, streamed: bool) -> list[Reply]:
    assert not streamed or answer.events[-1] == "[DONE]", answer.events[-1]
    choices: dict[int, list[str]] = collections.defaultdict(lambda: ["", "", ""])
    for chunk in map(json.loads, answer.events[:-1]) if streamed else [answer.json]:
        for choice in chunk["choices"]:
            message = choice.get("message") or choice.get("delta") or {"content": choice.get("text")}
            parts = choices[choice["index"]]
            parts[0] += message.get("content") or ""
            parts[1] += "".join("".join(each["function"].values()) for each in message.get("tool_calls", []))
            parts[2] += choice["finish_reason"] or ""
    return [Reply(*choices[index]) for index in sorted(choices)]


def last_response(stream: Answer) -> Json:
    events = validated_events(stream._replace(body=stream.body.replace(b"\n\n: ping", b"")))
    response = events[-1].response
    deltas = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert deltas == response.output_text
    return dict(response.model_dump())


def read_response(answer: Answer, streamed: bool) -> list[Reply]:
    response = last_response(answer) if streamed else answer.json
    items = response["output"]
    text = "".join(part["text"] for item in items for part in item.get("content") or [])
    calls = "".join(item["name"] + item["arguments"] for item in items if item["type"] == "function_call")
    return [Reply(text, calls, response["status"])]


def assembled_message(stream: Answer) -> Json:
    """The unstreamed message that the events of an Anthropic stream add up to."""
    lines = stream.body.split(b"\n")
    events = [json.loads(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: ")]
    assert events[-1]["type"] == "message_stop", events[-1]
    blocks = [event["content_block"] for event in events if event["type"] == "content_block_start"]
    for index, block in enumerate(blocks):
        deltas = [e["delta"] for e in events if e["type"] == "content_block_delta" and e["index"] == index]
        if block["type"] == "text":
            block["text"] += "".join(delta["text"] for delta in deltas)
            continue
        try:
            block["input"] = json.loads("".join(delta["partial_json"] for delta in deltas))
        except json.JSONDecodeError:
            block["input"] = {}  # as for an unstreamed call that the token limit cut short
    (end,) = (event["delta"] for event in events if event["type"] == "message_delta")
    return {"content": blocks, **end}


def read_anthropic(answer: Answer, streamed: bool) -> list[Reply]:
    message = assembled_message(answer) if streamed else answer.json
    blocks = message["content"]
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    calls = "".join(each["name"] + json.dumps(each["input"]) for each in blocks if each["type"] == "tool_use")
    return [Reply(text, calls, message["stop_reason"])]


def read_ollama(answer: Answer, streamed: bool) -> list[Reply]:
    lines = [json.loads(line) for line in answer.body.splitlines()] if streamed else [answer.json]
    assert lines[-1].get("done"), lines[-1]
    messages = [line.get("message") or {"content": line["response"]} for line in lines]
    text = "".join(message["content"] for message in messages)
    calls = "".join(json.dumps(call["function"]) for each in messages for call in each.get("tool_calls", []))
    return [Reply(text, calls, lines[-1]["done_reason"])]


class TextRoute(NamedTuple):
    request: Callable[[Question], Json]
    read: Callable[[Answer, bool], list[Reply]]


class EncoderRoute(NamedTuple):
    model: str
    request: Callable[[list[str]], Json]
    field: str  # of the answer, with the vectors or scores


TEXT_ROUTES = {
    CHAT: TextRoute(chat_request, read_choices),
    COMPLETIONS: TextRoute(completion_request, read_choices),
    "/v1/responses": TextRoute(response_request, read_response),
    "/v1/messages": TextRoute(anthropic_request, read_anthropic),
    "/api/chat": TextRoute(ollama_chat_request, read_ollama),
    "/api/generate": TextRoute(ollama_generate_request, read_ollama),
}
ENCODER_ROUTES = {
    "/v1/embeddings": EncoderRoute("embedder", lambda texts: {"input": texts}, "data"),
    "/api/embed": EncoderRoute("embedder", lambda texts: {"input": texts}, "embeddings"),
    "/v1/rerank": EncoderRoute("reranker", lambda texts: {"query": texts[0], "documents": texts}, "results"),
}
