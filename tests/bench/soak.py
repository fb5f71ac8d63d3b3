"""Soaks three nodes, with TLS on loopback, in mixed requests, disconnects and worker faults.

    PYTHONPATH=tests .venv/bin/python tests/bench/soak.py MINUTES

Every reply must equal that of one node which neither drafts nor caches. A round has one fault. After it, with
all nodes back and idle, what each holds is printed. A wrong text, a hang, a crash or growth fails the run.
"""

import argparse
import collections
import contextlib
import itertools
import json
import random
import signal
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.api_client import CHAT, Answer, call, connect, validated_events, wait_for_load
from support.cluster_client import KEY, cluster, replays, wait_for_workers
from support.programs import DEADLINE, Process, Programs
from support.random_model import write_model
from support.usage import Holdings, holdings

COMPLETIONS, RESPONSES = "/v1/completions", "/v1/responses"
CLIENTS = 4
ROUND_SECONDS = 10
LEAST_ROUNDS = 6
ALLOWED_GROWTH = Holdings(resident_mb=3, threads=0, descriptors=0)
FLAGS = ("--nthreads", 1, "--max-seq-len", 2048, "--prefix-cache-size", "2mb")
WORDS = ("the", "bees", "keep", "warm", "in", "winter", "café", "日本", "<|im_end|>", '"', "\n")
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 8}, "unit": {"enum": ["celsius", "kelvin"]}},
    "required": ["city", "unit"],
}


def gist(path: str, answer: Answer) -> list:
    """What must not vary, streamed or not: each choice's text, calls and end."""
    assert answer.status == 200, f"{answer.status} {answer.body!r}"
    streamed = answer.headers["Content-Type"] == "text/event-stream"
    if path == RESPONSES:
        response = answer.json if not streamed else last_response(answer)
        items = response["output"]
        text = "".join(part["text"] for item in items for part in item.get("content") or [])
        calls = "".join(item["name"] + item["arguments"] for item in items if item["type"] == "function_call")
        return [[text, calls, response["status"]]]
    assert not streamed or answer.events[-1] == "[DONE]", answer.events[-1]
    choices = collections.defaultdict(lambda: ["", "", ""])
    for chunk in map(json.loads, answer.events[:-1]) if streamed else [answer.json]:
        for choice in chunk["choices"]:
            message = choice.get("message") or choice.get("delta") or {"content": choice.get("text")}
            parts = choices[choice["index"]]
            parts[0] += message.get("content") or ""
            parts[1] += "".join("".join(each["function"].values()) for each in message.get("tool_calls", []))
            parts[2] += choice["finish_reason"] or ""
    return list(choices.values())


def last_response(stream: Answer) -> dict:
    events = validated_events(stream._replace(body=stream.body.replace(b"\n\n: ping", b"")))
    response = events[-1].response
    deltas = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert deltas == response.output_text
    return response.model_dump()


class Client:
    """Keeps a conversation going, so that most of its prompts start with a cached one."""

    def __init__(self, server: Process, reference: Process, seed: str):
        self.counts: collections.Counter[str] = collections.Counter()
        self._server, self._reference = server, reference
        self._chance = random.Random(seed)
        self._history: list[dict] = []

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            path, body = self._next_request()
            if self._chance.random() < 0.2:
                self._leave(path, body)
            else:
                self._check(path, body)

    def _next_request(self) -> tuple[str, dict]:
        chance = self._chance
        if len(self._history) > 6 or chance.random() < 0.2:
            self._history = []
        question = " ".join(chance.choices(WORDS, k=chance.randint(1, 5)) * chance.randint(1, 3))
        messages = [*self._history, {"role": "user", "content": question}]
        path = chance.choice([CHAT, CHAT, RESPONSES, COMPLETIONS])
        body = {
            "model": "any",
            "seed": chance.randrange(10**9),
            "temperature": chance.choice([0, 0.8]),
            "max_tokens": chance.randint(1, 24),
            "stream": chance.random() < 0.5,
            "n": 1 if path == RESPONSES else chance.choice([1, 1, 2]),
        }
        if path == COMPLETIONS:
            return path, body | {"prompt": "\n".join(message["content"] for message in messages)}
        tools = {"tools": [{"type": "function", "name": "weather", "parameters": SCHEMA}]}
        required = tools | {"tool_choice": "required", "parallel_tool_calls": False, "max_tokens": 120}
        schema = {"response_format": {"type": "json_schema", "schema": SCHEMA}, "max_tokens": 60}
        body |= chance.choice([{}, {}, {}, tools, required, schema])
        return path, body | {"messages" if path == CHAT else "input": messages}

    def _leave(self, path: str, body: dict) -> None:
        with contextlib.closing(connect(self._server)) as connection:
            connection.request("POST", path, json.dumps(body | {"max_tokens": 500}))
            time.sleep(self._chance.uniform(0, 0.5))
        self.counts["left"] += 1

    def _check(self, path: str, body: dict) -> None:
        found = gist(path, call(self._server, "POST", path, body))
        plain = body | {"stream": False, "cache_prompt": False}
        expected = gist(path, call(self._reference, "POST", path, plain))
        assert found == expected, f"wrong text for {path} {json.dumps(body)}:\n{found}\nis not\n{expected}"
        self.counts["checked"] += 1
        self.counts["with calls"] += bool(found[0][1])
        if messages := body.get("messages") or body.get("input"):
            self._history = [*messages, {"role": "assistant", "content": found[0][0][:40] or "Done."}]


class Nodes:
    """A root and two workers. The first worker is never killed, so that a leak in a worker adds up."""

    def __init__(self, programs: Programs, model: Path):
        self._programs = programs
        self.workers = [self._start_worker(0), self._start_worker(0)]
        self._addresses = [worker.address for worker in self.workers]
        flags = (*FLAGS, "--worker-wait", 1, "--workers", *self._addresses)
        self.root = programs.serve("--model", model, *flags, env=KEY)

    def _start_worker(self, port: int) -> Process:
        return self._programs.worker("--host", "127.0.0.1", port=port, env=KEY)

    def freeze(self, index: int, seconds: float) -> None:
        self.workers[index].send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.workers[index].send_signal(signal.SIGCONT)

    def restart(self, end: signal.Signals, seconds: float) -> None:
        victim = self.workers[1]
        victim.send_signal(end)
        assert victim.wait() in (0, -signal.SIGKILL), victim.describe()
        time.sleep(seconds)
        self.workers[1] = self._start_worker(victim.port)

    def settle(self) -> list[Holdings]:
        everyone = [self.root, *self.workers]
        for node in everyone:
            assert node.returncode is None, f"exited with {node.returncode}:\n{node.describe()}"
        wait_for_workers(self.root, *self._addresses)
        wait_for_load(self.root, 0, 0)
        time.sleep(0.3)  # for the last connections to close
        return [holdings(node) for node in everyone]


FAULTS = {
    "kill": lambda nodes: nodes.restart(signal.SIGKILL, 3),
    "freeze 1": lambda nodes: nodes.freeze(0, 6.5),
    "kill, back soon": lambda nodes: nodes.restart(signal.SIGKILL, 0),
    "freeze 2 briefly": lambda nodes: nodes.freeze(1, 2),
    "terminate": lambda nodes: nodes.restart(signal.SIGTERM, 2),
    "freeze 2": lambda nodes: nodes.freeze(1, 4.5),
}
NODE_NAMES = ("root", "worker 1", "worker 2")


def growth(rounds: list[list[Holdings]]) -> list[str]:
    """Compares the medians of the last two thirds of a run. Caches fill during the first."""
    third = len(rounds) // 3
    found = []
    for name, history in zip(NODE_NAMES, zip(*rounds, strict=True), strict=True):
        for what, allowed in ALLOWED_GROWTH._asdict().items():
            values = [getattr(held, what) for held in history]
            before = statistics.median_high(values[third:-third])
            after = statistics.median_low(values[-third:])
            if after > before + allowed:
                found.append(f"{name}'s {what} grew from {before:g} to {after:g}")
    return found


def soak(nodes: Nodes, clients: list[Client], pool: ThreadPoolExecutor, minutes: float) -> None:
    start = time.monotonic()
    rounds: list[list[Holdings]] = []
    nodes.settle()
    print("minute  fault            checked  left  replays  loads  MB/threads/descriptors of", *NODE_NAMES)
    for name, fault in itertools.cycle(FAULTS.items()):
        stop, round_end = threading.Event(), time.monotonic() + ROUND_SECONDS
        running = [pool.submit(client.run, stop) for client in clients]
        try:
            time.sleep(1)
            fault(nodes)
            time.sleep(max(0, round_end - time.monotonic()))
        finally:
            stop.set()
        for each in running:
            each.result(DEADLINE)  # a stream that hangs still gets pings, so its socket never times out
        rounds.append(nodes.settle())
        counts = sum((client.counts for client in clients), collections.Counter())
        minute = (time.monotonic() - start) / 60
        print(
            f"{minute:6.1f}  {name:16} {counts['checked']:7} {counts['left']:5} {replays(nodes.root):8}",
            f"{cluster(nodes.root)['loads']:6}",
            *("{:7.1f}/{}/{}".format(*held) for held in rounds[-1]),
            flush=True,
        )
        if minute >= minutes and len(rounds) >= LEAST_ROUNDS:
            break
    metrics = call(nodes.root, "GET", "/metrics").body.decode().splitlines()
    samples = dict(line.rsplit(" ", 1) for line in metrics)
    for name in ("cached_tokens", "draft_accepted_tokens"):
        counts[name] = int(samples[f"bramble_{name}_total"])
    counts["replays"] = replays(nodes.root)
    print(dict(counts))
    assert counts["with calls"] and all(counts.values()), "some kind of work never happened"
    assert not growth(rounds), "; ".join(growth(rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("minutes", type=float)
    parser.add_argument("--seed", type=int, default=1, help="of the requests")
    options = parser.parse_args()
    # The programs end before the pool, which frees any client that hangs.
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(CLIENTS) as pool,
        Programs(Path(folder)) as programs,
    ):
        model = write_model(Path(folder) / "tiny.gguf", "tiny", "q4_0")
        reference = programs.serve("--model", model, *FLAGS, "--speculate", "off")
        nodes = Nodes(programs, model)
        clients = [Client(nodes.root, reference, f"{options.seed} {i}") for i in range(CLIENTS)]
        try:
            soak(nodes, clients, pool, options.minutes)
        except Exception:
            print(*(node.describe() for node in (*nodes.workers, nodes.root)), sep="\n")
            raise
    print("passed")


if __name__ == "__main__":
    main()
