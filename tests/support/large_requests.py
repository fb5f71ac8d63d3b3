"""Requests at and past the documented limits, and the costliest within them that we know."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from support.api_client import CHAT, Answer, call, chat_body
from support.embedding_models import write_embedding_model, write_reranker
from support.programs import Process
from support.shapes import Shape

# So small that the server's own work shows.
SPECK = Shape("qwen2", 32, 32, 1, 1, 1, 32, 8192)
FULL_BODY = (8 << 20) - 1000
TOO_LONG = "maximum context length"  # said last, so the request has passed every other check
MESSAGES, OLLAMA_CHAT, EMBEDDINGS, RERANK = "/v1/messages", "/api/chat", "/v1/embeddings", "/v1/rerank"


def write_encoders(folder: Path) -> tuple[Path, Path]:
    """For the --models of a server that is sent these requests."""
    return write_embedding_model(folder / "embedder"), write_reranker(folder / "reranker")


def turns(count: int) -> list[dict]:
    return [{"role": ("user", "assistant")[i % 2], "content": f"This is turn {i}."} for i in range(count)]


def record(properties: int) -> dict:
    return {"type": "object", "properties": {f"field{i}": {"type": "integer"} for i in range(properties)}}


def tools(count: int, name: str = "tool", **fields: object) -> list[dict]:
    fields = {"description": "Does one thing well.", "parameters": record(3)} | fields
    return [{"type": "function", "function": {"name": f"{name}{i}", **fields}} for i in range(count)]


def anthropic_tools(count: int) -> list[dict]:
    return [{"name": f"tool{i}", "input_schema": record(3)} for i in range(count)]


def anthropic_results(count: int) -> list[dict]:
    """Two messages, which become one for each call."""
    calls = [{"type": "tool_use", "id": f"c{i}", "name": "tool0", "input": {}} for i in range(count)]
    results = [{"type": "tool_result", "tool_use_id": f"c{i}", "content": "Done."} for i in range(count)]
    return [*turns(1), {"role": "assistant", "content": calls}, {"role": "user", "content": results}]


def ollama_body(**fields: object) -> dict:
    return {"model": "any", "messages": turns(1), "stream": False, "options": {"num_predict": 4}} | fields


def ranking(documents: list[str], query: str = "Which?") -> dict:
    return {"query": query, "documents": documents, "truncate": True}


def with_schema(schema: dict, **fields: object) -> dict:
    return chat_body(
        response_format={"type": "json_schema", "json_schema": {"schema": schema, "strict": True}}, **fields
    )


def nested(levels: int, value: object, later_keys: int = 0) -> object:
    for _ in range(levels):
        value = {"inner": value} | dict.fromkeys(range(later_keys), 0)
    return value


def chain(links: int) -> dict:
    """A value that takes so many schemas to reach."""
    steps = {str(i): {"$ref": f"#/$defs/{i + 1}"} for i in range(2, links)}
    return {"$ref": "#/$defs/2", "$defs": steps | {str(links): {"type": "null"}}}


def alternatives(count: int) -> dict:
    return {"anyOf": [{"const": i} for i in range(count)]}


def costly_patterns() -> dict:
    return {"properties": {str(i): {"pattern": f"^[ab]*a[ab]{{12}}{i}$"} for i in range(500)}}


def one_tool_allowed_often() -> dict:
    parameters = {"type": "object", "description": "x " * (FULL_BODY // 3)}
    allowed = {"mode": "auto", "tools": [{"type": "function", "function": {"name": "tool0"}}] * 512}
    return chat_body(tools=tools(1, parameters=parameters), tool_choice={"type": "allowed_tools", **allowed})


def long_name_against_many_rules() -> dict:
    names = {"anyOf": [{"maxLength": i} for i in range(1900)]}
    return with_schema({"properties": {"x" * (FULL_BODY // 2): True}, "propertyNames": names})


def many_choices(**fields: object) -> dict:
    stops = [f"{i:01024}" for i in range(64)]
    return chat_body(max_tokens=1, stop=stops, logit_bias=dict.fromkeys(range(4096), 1), **fields)


class Case(NamedTuple):
    name: str
    body: Callable[[], dict]
    refusal: str = ""  # part of its message; none if it is answered
    path: str = CHAT
    clients: int = 1  # that send it at once

    def send(self, server: Process) -> list[Answer]:
        body = json.dumps(self.body(), ensure_ascii=False, separators=(",", ":")).encode()
        with ThreadPoolExecutor(self.clients) as pool:
            return list(pool.map(lambda _: call(server, "POST", self.path, body), range(self.clients)))

    def is_right(self, answer: Answer) -> bool:
        if not self.refusal:
            return answer.status == 200
        return answer.status in (400, 413) and self.refusal.encode() in answer.body


def limit(
    name: str, most: int, body: Callable[[int], dict], refusal: str, at_most: str = "", path: str = CHAT
) -> list[Case]:
    return [
        Case(f"{most} {name}", lambda: body(most), at_most, path),
        Case(f"{most + 1} {name}", lambda: body(most + 1), refusal, path),
    ]


CONTEXT = 2048  # of the server that these are for
LIMITS = [
    *limit("levels", 64, lambda n: chat_body(extra=nested(n - 1, 0)), "64 levels"),
    *limit("keys", 4096, lambda n: chat_body(extra=dict.fromkeys(range(n), 0)), "4096 keys"),
    *limit("values", 300_000, lambda n: chat_body(extra=[0] * (n - 8)), "300000 values"),
    *limit("messages", 10_000, lambda n: chat_body(messages=turns(n)), "at most 10000", TOO_LONG),
    *limit("tools", 512, lambda n: chat_body(tools=tools(n)), "at most 512", TOO_LONG),
    *limit("bytes of name", 128, lambda n: chat_body(tools=tools(1, "x" * (n - 1))), "1 to 128 bytes"),
    *limit("stops", 64, lambda n: chat_body(stop=["x"] * n), "at most 64"),
    *limit("bytes of stop", 1024, lambda n: chat_body(stop="x" * n), "1 to 1024 bytes"),
    *limit("choices", 128, lambda n: chat_body(n=n), "from 1 to 128"),
    *limit("properties", 4096, lambda n: with_schema(record(n)), "4096 keys", TOO_LONG),
    *limit("in an enum", 10_000, lambda n: with_schema({"enum": [*range(n)]}), "10000 entries", TOO_LONG),
    *limit("alternatives", 2000, lambda n: with_schema(alternatives(n)), "2000 alternatives", TOO_LONG),
    *limit("links", 100, lambda n: with_schema(chain(n)), "100 deep", TOO_LONG),
    *limit(
        "bytes of pattern",
        10_000,
        lambda n: with_schema({"pattern": f"^[{'a' * (n - 4)}]$"}),
        "10000 bytes",
        TOO_LONG,
    ),
    *limit(
        "messages to Anthropic's API",
        10_000,
        lambda n: chat_body(messages=turns(n)),
        "at most 10000",
        "too long",
        MESSAGES,
    ),
    *limit(
        "tools to Anthropic's API",
        512,
        lambda n: chat_body(tools=anthropic_tools(n)),
        "at most 512",
        "too long",
        MESSAGES,
    ),
    *limit("stop sequences", 64, lambda n: chat_body(stop_sequences=["x"] * n), "at most 64", path=MESSAGES),
    *limit(
        "messages to Ollama's API",
        10_000,
        lambda n: ollama_body(messages=turns(n)),
        "at most 10000",
        path=OLLAMA_CHAT,
    ),
    *limit(
        "tools to Ollama's API",
        512,
        lambda n: ollama_body(tools=tools(n)),
        "at most 512",
        TOO_LONG,
        OLLAMA_CHAT,
    ),
    *limit("passages", 2048, lambda n: {"input": ["a"] * n}, "2048", path=EMBEDDINGS),
    *limit(
        "passages to Ollama's API",
        2048,
        lambda n: {"model": "embedder", "input": ["a"] * n},
        "2048",
        path="/api/embed",
    ),
    *limit("documents", 2048, lambda n: ranking(["a"] * n), "2048", path=RERANK),
    *limit("bytes of query", 16384, lambda n: ranking(["a"], "x" * n), "16384", path=RERANK),
    Case("130 choices", lambda: chat_body(prompt=["a", "b"], n=65), "at most 128", "/v1/completions"),
    Case("too large a body", lambda: chat_body("x" * (8 << 20)), "larger than 8 MiB"),
    Case("too many states", lambda: with_schema({"pattern": "^[ab]*a[ab]{20}$"}), "too complex"),
]
COSTLY = [
    Case("a body of prose", lambda: chat_body("so then " * (FULL_BODY // 8)), TOO_LONG),
    Case("a body of one word", lambda: chat_body("th" * (FULL_BODY // 2)), TOO_LONG),
    Case("a body of accents", lambda: chat_body("\u0301\u0323" * (FULL_BODY // 4)), TOO_LONG),
    Case("a body to tokenize", lambda: {"content": "so then " * (FULL_BODY // 8)}, path="/tokenize"),
    Case("a body in pieces", lambda: {"content": "x " * 2**21, "with_pieces": True}, "pieces", "/tokenize"),
    Case(
        "a body to embed", lambda: {"input": "so then " * (FULL_BODY // 8), "truncate": True}, path=EMBEDDINGS
    ),
    Case("a long query to many documents", lambda: ranking(["a"] * 2048, "so then " * 2048), path=RERANK),
    Case(
        "many results in one message",
        lambda: chat_body(messages=anthropic_results(30_000)),
        "too long",
        MESSAGES,
    ),
    Case(
        "a long chat to shorten",
        lambda: ollama_body(messages=[each | {"content": "so then " * 100} for each in turns(9999)]),
        path=OLLAMA_CHAT,
    ),
    Case("wide objects", lambda: chat_body(extra=[{f"{i:020}": 0 for i in range(4096)}] * 72)),
    Case("deep objects", lambda: chat_body(extra=nested(60, ["x"] * 290_000, later_keys=64))),
    Case("one tool allowed 512 times", one_tool_allowed_often, TOO_LONG),
    Case("a long name and many rules", long_name_against_many_rules, "too large"),
    Case("costly patterns", lambda: with_schema(costly_patterns()), "too complex"),
    Case("costly patterns from 12", lambda: with_schema(costly_patterns()), "too complex", clients=12),
    Case("128 choices from 12", lambda: many_choices(n=128), clients=12),
    Case("128 prompts from 12", lambda: many_choices(prompt=["a"] * 128), path="/v1/completions", clients=12),
]
