"""Measures the server's CPU time and peak memory: at a usual size and ten times that, then at its limits.

    PYTHONPATH=tests .venv/bin/python tests/bench/scaling.py [WORD...]

Only the cases whose names have one of the words run. Each gets a fresh server under a memory cap. Nothing is
timed by the clock, so the machine may be busy.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from support.api_client import chat, chat_body
from support.large_requests import (
    CONTEXT,
    COSTLY,
    EMBEDDINGS,
    LIMITS,
    MESSAGES,
    OLLAMA_CHAT,
    RERANK,
    SPECK,
    Case,
    ollama_body,
    ranking,
    record,
    tools,
    turns,
    with_schema,
    write_encoders,
)
from support.programs import Programs
from support.random_model import write_model
from support.usage import cap_memory, cpu_seconds, peak_mb

REPEATS = 3
TEXT = "A prompt. "  # ten tokens
REPLY = {"ignore_eos": True, "seed": 1}
LOGPROBS = REPLY | {"logprobs": True, "top_logprobs": 20}


def growing(name: str, usual: int, body: Callable[[int], dict], **fields: object) -> list[Case]:
    return [Case(name.format(n), lambda n=n: body(n), **fields) for n in (usual, 10 * usual)]


GROWING = [
    *growing("prompt of {} tokens", 2000, lambda n: chat_body(TEXT * (n // 10))),
    *growing("{} messages", 60, lambda n: chat_body(messages=turns(n))),
    *growing("{} messages to Anthropic's API", 60, lambda n: chat_body(messages=turns(n + 1)), path=MESSAGES),
    *growing(
        "{} messages to Ollama's API", 60, lambda n: ollama_body(messages=turns(n + 1)), path=OLLAMA_CHAT
    ),
    *growing("{} passages", 200, lambda n: {"input": [TEXT] * n}, path=EMBEDDINGS),
    *growing("{} documents", 200, lambda n: ranking([TEXT] * n), path=RERANK),
    *growing("{} tools", 12, lambda n: chat_body(tools=tools(n), tool_choice="required")),
    *growing("schema of {} properties", 60, lambda n: with_schema(record(n))),
    *growing("{} choices", 12, lambda n: chat_body(TEXT * 200, n=n)),
    *(Case(f"queue of {n}", lambda: chat_body(TEXT * 200, max_tokens=64), clients=n) for n in (16, 160)),
    *growing("reply of {} tokens", 400, lambda n: chat_body(max_tokens=n, **REPLY)),
    *growing("reply of {} tokens, streamed", 400, lambda n: chat_body(max_tokens=n, stream=True, **REPLY)),
    *growing("reply of {} tokens, 20 logprobs", 400, lambda n: chat_body(max_tokens=n, **LOGPROBS)),
    *growing(
        "response of {} tokens, 20 logprobs",
        400,
        lambda n: chat_body(input="Hello", max_tokens=n, **LOGPROBS),
        path="/v1/responses",
    ),
]


def measure(programs: Programs, models: tuple[object, ...], case: Case, memory_cap: int) -> bool:
    """Prints the case's row, and returns whether it was answered as it should be."""
    grows = case in GROWING
    flags = ("--max-seq-len", 32768 if grows else CONTEXT, "--max-queue", 160, "--speculate", "off")
    server = programs.serve(*models, "--nthreads", 1, *flags)
    chat(server, response_format={"type": "json_object"})  # indexes the vocabulary
    cap_memory(server, memory_cap, threads=case.clients + 4)
    idle_mb = peak_mb(server)

    def send() -> tuple[float, list]:
        start = cpu_seconds(server)
        answers = case.send(server)
        return cpu_seconds(server) - start, answers

    seconds, answers = send()
    megabytes = peak_mb(server) - idle_mb
    if grows:  # the prompt is now cached, which leaves out attention's quadratic work on it
        seconds = min(send()[0] for _ in range(REPEATS))
    server.stop()
    wrong = [answer for answer in answers if not case.is_right(answer)]
    remark = f"WRONG: {wrong[0].status} {wrong[0].body[:200]!r}" if wrong else case.refusal
    print(f"{case.name:40} {seconds * 1000:9.1f} {megabytes:8.1f}  {remark}", flush=True)
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--memory-cap", type=int, default=300, help="MB beyond those of an idle server")
    options = parser.parse_args()
    cases = [case for case in GROWING + LIMITS + COSTLY if any(word in case.name for word in options.words)]
    print(f"{'':40} {'CPU ms':>9} {'peak MB':>8}  refusal")
    with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
        model = write_model(Path(folder) / "speck.gguf", SPECK, "q4_0")
        models = ("--model", model, "--models", *write_encoders(Path(folder)))
        results = [measure(programs, models, case, options.memory_cap) for case in cases]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
