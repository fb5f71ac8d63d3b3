"""Raw HTTP for the API tests. It never retries, so that every answer is seen."""

import http.client
import json
import socket
from typing import Any, NamedTuple

import openai
import pydantic
from openai.types.responses import ResponseStreamEvent

from support.programs import DEADLINE, Process, wait_until

CHAT = "/v1/chat/completions"
TURN_START, TURN_END = 510, 511  # in the tiny model, where an id below 256 is that byte


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body.decode())

    @property
    def error(self) -> dict:
        assert self.headers["Content-Type"] == "application/json"
        assert set(self.json["error"]) == {"message", "type", "param", "code"}
        return self.json["error"]

    @property
    def events(self) -> list[str]:
        *events, rest = self.body.decode().split("\n\n")
        assert rest == ""
        assert all(event.startswith(("data: ", ": ")) for event in events)
        return [event.removeprefix("data: ") for event in events if event.startswith("data: ")]


RESPONSE_EVENT = pydantic.TypeAdapter(ResponseStreamEvent)


def validated_events(answer: Answer) -> list:
    """Of a stream from /v1/responses."""
    events = []
    for number, text in enumerate(answer.body.decode().removesuffix("\n\n").split("\n\n")):
        name, data = text.split("\n")
        events.append(RESPONSE_EVENT.validate_json(data.removeprefix("data: ")))
        assert (name, number) == (f"event: {events[-1].type}", events[-1].sequence_number)
    return events


def chat_body(content: str = "Hello", **fields: Any) -> dict:
    return {"model": "any", "messages": [{"role": "user", "content": content}], "max_tokens": 8, **fields}


def endless_body(**fields: Any) -> dict:
    """Holds the slot until the context is full. It repeats a control token, which has no text."""
    return chat_body(max_tokens=None, logit_bias={TURN_START: 100}, **fields)


def connect(server: Process) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(server.address, timeout=DEADLINE)


def send(server: Process, body: dict) -> http.client.HTTPConnection:
    """Sends a chat request, and does not wait for the answer."""
    connection = connect(server)
    connection.request("POST", CHAT, json.dumps(body))
    return connection


def receive(connection: http.client.HTTPConnection) -> Answer:
    response = connection.getresponse()
    return Answer(response.status, response.headers, response.read())


def call(server: Process, method: str, path: str, body: Any = None, headers: dict | None = None) -> Answer:
    connection = connect(server)
    try:
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
        return receive(connection)
    finally:
        connection.close()


def chat(server: Process, content: str = "Hello", **fields: Any) -> Answer:
    return call(server, "POST", CHAT, chat_body(content, **fields))


def exchange_bytes(server: Process, request: bytes) -> bytes:
    """Returns all that the server sends before it closes the connection."""
    with socket.create_connection((server.host, server.port), timeout=DEADLINE) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


def rendered(server: Process, **fields: Any) -> str:
    """The prompt of a chat completion with these fields."""
    return call(server, "POST", "/apply-template", fields).json["prompt"]


def wait_for_load(server: Process, running: int, waiting: int) -> None:
    expected = {"status": "ok", "running": running, "waiting": waiting}
    wait_until(lambda: call(server, "GET", "/health").json == expected, f"/health to say {expected}", 10)


def sdk(server: Process) -> openai.OpenAI:
    transport = openai.DefaultHttpxClient(trust_env=False)  # no proxy between here and loopback
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0, http_client=transport)
