"""Measures decoding with drafts against decoding without, on a fixed set of prompts.

    PYTHONPATH=tests .venv/bin/python tests/bench/drafting.py --model MODEL [FLAGS OF serve]

The servers take each prompt in turn, and must give the same text. Run nothing else meanwhile.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from draft_prompts import PROMPTS

from support.api_client import CHAT, connect, receive
from support.programs import Process, Programs


def ask(server: Process, body: dict) -> dict:
    connection = connect(server)
    connection.request("POST", "/v1/completions" if "prompt" in body else CHAT, json.dumps(body))
    connection.sock.settimeout(3600)
    answer = receive(connection)
    assert answer.status == 200, answer.body
    return answer.json


def measure(servers: dict[str, Process], body: dict) -> tuple[str, dict[str, Counter]]:
    """Returns the text, and each server's timings."""
    replies = {name: ask(server, body) for name, server in servers.items()}
    for name, reply in replies.items():
        assert reply["choices"] == replies["off"]["choices"], f"{name} changed the text"
    timings = {name: Counter(reply["timings"]) for name, reply in replies.items()}
    [choice] = replies["off"]["choices"]
    return choice["text"] if "prompt" in body else choice["message"]["content"], timings


def report(name: str, runs: list[dict[str, Counter]]) -> str:
    """The range is that of single replies."""
    plain, total = (sum((run[mode] for run in runs), Counter()) for mode in ("off", name))
    ratios = [run["off"]["predicted_ms"] / run[name]["predicted_ms"] for run in runs]
    tokens, milliseconds = total["predicted_n"], total["predicted_ms"]
    return (
        f"  {name:12}{tokens:6} tokens, {1000 * tokens / milliseconds:6.1f}/s, "
        f"{plain['predicted_ms'] / milliseconds:.2f} times ({min(ratios):.2f} to {max(ratios):.2f}); "
        f"{total['draft_n_accepted']} of {total['draft_n']} drafted were right"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--draft-model", help="also measure a server with this draft model")
    parser.add_argument(
        "--kinds", nargs="+", choices=PROMPTS, default=["editing", "prose", "document", "json"]
    )
    parser.add_argument("--openings", type=Path, help="a JSON list of texts to continue, in place of --kinds")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--max-tokens", type=int, default=200)
    parser.add_argument(
        "--show", action="store_true", help="print the replies, to see that they do what was asked"
    )
    options, flags = parser.parse_known_args()
    modes = {"off": ["--speculate", "off"], "auto": []}
    if options.draft_model:
        modes["draft model"] = ["--draft-model", options.draft_model]
    # Without the cache, no reply can be copied from an earlier round's.
    fields = {
        "model": "any",
        "cache_prompt": False,
        "temperature": options.temperature,
        "max_tokens": options.max_tokens,
    }

    prompts = {kind: PROMPTS[kind] for kind in options.kinds}
    if options.openings:
        prompts = {"openings": [{"prompt": text} for text in json.loads(options.openings.read_text("utf-8"))]}

    runs: dict[str, list] = {kind: [] for kind in prompts}
    with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
        servers = {name: programs.serve(*flags, *own, cwd=Path.cwd()) for name, own in modes.items()}
        # Kinds alternate, so that what a server has learned from one can mislead it on the next.
        for seed in range(options.rounds):
            for kind in prompts:
                for prompt in prompts[kind]:
                    servers = dict(reversed(servers.items()))
                    text, timings = measure(servers, {"seed": seed, **fields, **prompt})
                    runs[kind].append(timings)
                    if options.show:
                        print(text, *(report(name, [timings]) for name in modes), sep="\n", flush=True)
    for kind in prompts:
        print(kind, *(report(name, runs[kind]) for name in modes), sep="\n")


if __name__ == "__main__":
    main()
