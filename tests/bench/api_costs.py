"""Measures what the prefix cache saves and what a JSON schema costs, through the API.

    PYTHONPATH=tests .venv/bin/python tests/bench/api_costs.py --model MODEL [FLAGS OF serve]

Run nothing else meanwhile.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.api_client import call, chat, send
from support.programs import Process, Programs

CONVERSATION_TOKENS = 2000
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 24},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
        "role": {"enum": ["admin", "editor", "reader"]},
    },
    "required": ["name", "age", "role"],
}
SCHEMA = {"type": "array", "items": PERSON, "minItems": 50}


def first_token_seconds(server: Process, messages: list[dict], **fields: object) -> float:
    start = time.perf_counter()
    body = {"model": "any", "messages": messages, "max_tokens": 1, **fields}
    connection = send(server, body)
    connection.sock.settimeout(3600)
    assert connection.getresponse().status == 200
    return time.perf_counter() - start


def measure_prefix_cache(server: Process) -> None:
    def turn(number: int) -> list[dict]:
        question = f"This is question {number}: what else should I know about keeping bees in a cold climate?"
        return [
            {"role": "user", "content": question},
            {"role": "assistant", "content": "Keep them dry. " * 12},
        ]

    def size(messages: list[dict]) -> int:
        prompt = call(server, "POST", "/apply-template", {"messages": messages}).json["prompt"]
        return len(call(server, "POST", "/tokenize", {"content": prompt}).json["tokens"])

    history: list[dict] = []
    while size(history + turn(0)) < CONVERSATION_TOKENS:
        history += turn(len(history))
    history += turn(len(history))
    follow_up = [*history, turn(999)[0]]
    first_token_seconds(server, history)
    first_token_seconds(server, [{"role": "user", "content": f"Give this chat a title: {history[:4]}"}])
    warm = first_token_seconds(server, follow_up)
    cold = first_token_seconds(server, follow_up, cache_prompt=False)
    print(
        f"{size(history)} tokens, a title request, then {size(follow_up) - size(history)} more: "
        f"{warm:.2f} s against {cold:.2f} s cold, {cold / warm:.1f} times sooner"
    )


def measure_schema(server: Process, rounds: int = 25) -> None:
    constrained = {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": SCHEMA}}}

    def token_time(seed: int, content: str, **fields: object) -> float:
        return chat(server, content, seed=seed, max_tokens=32, **fields).json["timings"][
            "predicted_per_token_ms"
        ]

    # Both prompts hold the schema, so that both replies attend to as many positions.
    shown = json.dumps(SCHEMA, separators=(",", ":"))
    ratios = [
        token_time(seed, "List people.", **constrained)
        / token_time(
            seed, f"List people. Answer with JSON that follows this schema: {shown}", ignore_eos=True
        )
        for seed in range(rounds)
    ]
    low, median, high = statistics.quantiles(ratios)
    print(f"a token under a schema takes {median:.3f} times as long (quartiles {low:.3f} and {high:.3f})")


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
        server = programs.serve(*sys.argv[1:], "--speculate", "off", cwd=Path.cwd())
        measure_schema(server)
        measure_prefix_cache(server)


if __name__ == "__main__":
    main()
