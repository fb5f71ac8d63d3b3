"""What the cluster tests ask of a server."""

import json
from collections.abc import Iterator

from support.api_client import call, chat_body, send
from support.programs import Process, wait_until

KEY = {"BRAMBLE_CLUSTER_KEY": "a key for these tests only"}
NOTICE = 30  # seconds that tell a lost worker being noticed from a hang, even on a loaded machine


class Stream:
    """A seeded, sampled reply, which a test can interrupt."""

    def __init__(self, server: Process, tokens: int = 12, prompt: str = "hi", **fields: object):
        fields = {"stream": True, "seed": 1, "ignore_eos": True, "max_tokens": tokens} | fields
        self._response = send(server, chat_body(prompt, **fields)).getresponse()
        assert self._response.status == 200, self._response.read()
        self._pieces = self._read()
        self.choices: list[dict] = []
        self.error: str | None = None

    def _read(self) -> Iterator[None]:
        with self._response:
            for line in self._response:
                if line.startswith(b"data: {"):
                    event = json.loads(line.removeprefix(b"data: "))
                    self.error = event.get("error", {}).get("message")
                    self.choices += event.get("choices", [])
                    yield

    def read(self, chunks: int) -> "Stream":
        for _ in range(chunks):
            next(self._pieces)
        return self

    def close(self) -> None:
        self._pieces.close()

    def finish(self) -> "Stream":
        list(self._pieces)
        return self

    def whole(self) -> list[dict]:
        assert self.finish().error is None
        assert self.choices[-1]["finish_reason"] == "length"
        return self.choices


def answer(server: Process, *args: object, **fields: object) -> list[dict]:
    return Stream(server, *args, **fields).whole()


def cluster(server: Process) -> dict:
    return call(server, "GET", "/cluster").json


def states(server: Process) -> dict[str, str]:
    return {node["name"].removeprefix("worker "): node["state"] for node in cluster(server).get("nodes", [])}


def wait_for_workers(server: Process, *addresses: str) -> None:
    """Until just these are active."""

    def active() -> set[str]:
        return {name for name, state in states(server).items() if state == "active"}

    wait_until(
        lambda: active() == {"root", *addresses} and server.health() == 200, f"{addresses}", 2 * NOTICE
    )


def replays(server: Process) -> int:
    """How often a request was interrupted, as opposed to having ended before the fault."""
    return server.stderr.count("info: replaying")
