"""Measures decoding with drafts against decoding without, on a fixed set of prompts.

    PYTHONPATH=tests:tests/e2e .venv/bin/python tests/bench/drafting.py --model MODEL [FLAGS OF serve]

The servers take each prompt in turn, and must give the same text. Run nothing else meanwhile.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from api_client import CHAT, receive, send
from draft_prompts import PROMPTS

from support.programs import Process, Programs


def ask(server: Process, body: dict) -> dict:
    connection = send(server, body)
    connection.sock.settimeout(3600)
    answer = receive(connection)
    assert answer.status == 200, f"{CHAT}: {answer.body!r}"
    return answer.json


def measure(servers: dict[str, Process], prompts: list[dict], fields: dict, rounds: int) -> None:
    timings = defaultdict(lambda: [Counter() for _ in range(rounds)])
    order = list(servers)
    for number in range(rounds):
        for prompt in prompts:
            # Without the cache, no reply can be copied from an earlier round's.
            body = {"model": "any", "cache_prompt": False, "seed": number, **prompt, **fields}
            order.reverse()
            replies = {name: ask(servers[name], body) for name in order}
            for name, reply in replies.items():
                assert reply["choices"] == replies["off"]["choices"], f"{name} changed the text"
                timings[name][number].update(reply["timings"])

    for name in servers:
        total = sum(timings[name], Counter())
        plain = sum(timings["off"], Counter())
        pairs = zip(timings["off"], timings[name], strict=True)
        ratios = [off["predicted_ms"] / own["predicted_ms"] for off, own in pairs]
        tokens, milliseconds = total["predicted_n"], total["predicted_ms"]
        print(
            f"  {name:12}{tokens:6} tokens, {1000 * tokens / milliseconds:6.1f}/s, "
            f"{plain['predicted_ms'] / milliseconds:.2f} times ({min(ratios):.2f} to {max(ratios):.2f}); "
            f"{total['draft_n_accepted']} of {total['draft_n']} drafted were right",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--draft-model", help="also measure a server with this draft model")
    parser.add_argument("--kinds", nargs="+", choices=PROMPTS, default=list(PROMPTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--max-tokens", type=int, default=160)
    options, flags = parser.parse_known_args()
    modes = {"off": ["--speculate", "off"], "auto": []}
    if options.draft_model:
        modes["draft model"] = ["--draft-model", options.draft_model]

    with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
        servers = {name: programs.serve(*flags, *own, cwd=Path.cwd()) for name, own in modes.items()}
        for kind in options.kinds:
            print(kind)
            fields = {"temperature": options.temperature, "max_tokens": options.max_tokens}
            measure(servers, PROMPTS[kind], fields, options.rounds)


if __name__ == "__main__":
    main()
