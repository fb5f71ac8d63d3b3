"""Runs Bramble and its peers in turn on the same files, and prints the median ratios.

    compare_peers.py --peer 'llama.cpp=DIR/llama-bench' --peer 'ik=DIR/llama-bench -rtr 1' \\
        MODEL.gguf... --tests prefill decode

A peer is a llama-bench, of llama.cpp or of a fork, with any flags of its own. The http test uses the
llama-server beside it. Every round runs all engines, and a ratio compares figures of one round, so that a
machine whose speed drifts still gives a fair result. Run nothing else meanwhile.
"""

import argparse
import functools
import json
import shlex
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

DEEP_PROMPT, STEP = 256, 4
TESTS = ("prefill", "decode", "step", "deep-prefill", "deep-decode", "http")
HTTP_TOKENS = 256


def run_json(command: list[object]) -> dict | list:
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", check=False
    )
    if result.returncode != 0:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{result.stderr[-2000:]}")
    # Some forks print their log to stdout too.
    start = min(at for at in (result.stdout.find("[\n"), result.stdout.find('{"')) if at >= 0)
    return json.loads(
        "".join(line for line in result.stdout[start:].splitlines() if not line.startswith("="))
    )


def chat_speed(url: str) -> float:
    """Reply tokens per second of wall time, as a client sees them."""
    body = {"model": "any", "messages": [{"role": "user", "content": "Tell a long story about a fox."}]}
    body |= {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "seed": 1, "ignore_eos": True}
    body |= {"max_tokens": HTTP_TOKENS, "stream": True, "stream_options": {"include_usage": True}}
    request = urllib.request.Request(
        f"{url}/v1/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    start = time.perf_counter()
    with urllib.request.urlopen(request, timeout=300) as reply:
        events = reply.read().decode().split("\n\n")
    seconds = time.perf_counter() - start
    last = json.loads([event for event in events if event.startswith("data: {")][-1].removeprefix("data: "))
    return last["usage"]["completion_tokens"] / seconds


def http_speed(command: list[object]) -> float:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                try:
                    urllib.request.urlopen(f"{url}/health", timeout=5).close()
                    return statistics.median(chat_speed(url) for _ in range(3))
                except OSError:
                    time.sleep(0.1)
            sys.exit(f"{shlex.join(command)} did not answer")
        finally:
            server.kill()


class Bramble:
    def __init__(self, command: str, options: argparse.Namespace):
        self.program, *self.flags = shlex.split(command)
        self.options = options

    def measure(self, model: Path, tests: list[str]) -> dict[str, float]:
        threads = [] if "--nthreads" in self.flags else ["--nthreads", self.options.threads]
        common = ["--model", model, *threads, *self.flags]
        speeds = {}
        depths = (("", 0, self.options.prompt_tokens), ("deep-", self.options.depth, DEEP_PROMPT))
        for prefix, depth, prompt in depths:
            steps = [size for name, size in (("decode", 1), ("step", STEP)) if prefix + name in tests]
            has_prefill = prefix + "prefill" in tests
            if not steps and not has_prefill:
                continue
            cases = [
                "--depth",
                depth,
                "--prompt-tokens",
                prompt * has_prefill,
                "--step-tokens",
                *(steps or [1]),
            ]
            cases += ["--decode-tokens", self.options.decode_tokens * bool(steps), "--repetitions", 1]
            report = run_json([self.program, "bench", "--json", *common, *cases])
            for test in report["tests"]:
                speeds[prefix + ("step" if test["step_tokens"] > 1 else test["kind"])] = test[
                    "tokens_per_second"
                ]
                if test["bytes_read_per_second"]:
                    bandwidth = sum(node["read_bytes_per_second"] for node in report["nodes"])
                    speeds[f"{prefix}decode of read"] = test["bytes_read_per_second"] / bandwidth
        if "http" in tests:
            speeds["http"] = http_speed(
                [self.program, "serve", *common, "--max-seq-len", 2048, "--speculate", "off"]
            )
        return speeds


class LlamaBench:
    def __init__(self, command: str, options: argparse.Namespace):
        self.program, *self.flags = shlex.split(command)
        self.options = options

    @functools.cached_property
    def has_depth_flag(self) -> bool:
        return (
            "--n-depth"
            in subprocess.run([self.program, "--help"], capture_output=True, text=True, check=False).stdout
        )

    def bench(self, model: Path, *flags: object, repetitions: int = 1) -> list[float]:
        common = ["-m", model, "-t", self.options.threads, "-r", repetitions, "-o", "json", *self.flags]
        return [test["avg_ts"] for test in run_json([self.program, *common, *flags])]

    def deep(self, model: Path) -> list[float]:
        """Prefill and decode speed after --depth tokens."""
        depth = self.options.depth
        if self.has_depth_flag:
            return self.bench(model, "-d", depth, "-p", DEEP_PROMPT, "-n", self.options.decode_tokens)
        # ik_llama.cpp has a program for this, whose rows are DEEP_PROMPT apart and decode a quarter as many.
        sweep = [Path(self.program).with_name("llama-sweep-bench"), "-m", model, "-t", self.options.threads]
        sweep += ["-c", depth + DEEP_PROMPT, "-ub", DEEP_PROMPT, *self.switches()]
        table = subprocess.run(
            list(map(str, sweep)), capture_output=True, text=True, errors="replace", check=True
        ).stderr
        rows = [line.split("|")[1:-1] for line in table.splitlines() if line.startswith("|")]
        last = dict(zip(map(str.strip, rows[0]), rows[-1], strict=True))
        assert int(last["N_KV"]) == depth
        return [float(last["S_PP t/s"]), float(last["S_TG t/s"])]

    def switches(self) -> list[str]:
        """The peer's other programs take `-rtr 1` as `-rtr`."""
        return [flag for flag in self.flags if flag != "1"]

    def measure(self, model: Path, tests: list[str]) -> dict[str, float]:
        speeds = {}
        if shallow := [test for test in ("prefill", "decode") if test in tests]:
            lengths = (
                "-p",
                self.options.prompt_tokens * ("prefill" in tests),
                "-n",
                self.options.decode_tokens * ("decode" in tests),
            )
            speeds |= zip(shallow, self.bench(model, *lengths), strict=True)
        if "step" in tests:
            # The peer computes logits for the last of the tokens only; Bramble, for all.
            (speeds["step"],) = self.bench(
                model, "-p", STEP, "-n", 0, repetitions=self.options.decode_tokens // STEP
            )
        if "deep-prefill" in tests or "deep-decode" in tests:
            speeds["deep-prefill"], speeds["deep-decode"] = self.deep(model)
        if "http" in tests:
            server = Path(self.program).with_name("llama-server")
            speeds["http"] = http_speed(
                [server, "-m", model, "-t", self.options.threads, "-c", 2048, *self.switches()]
            )
        return speeds


def print_rows(model: Path, tests: list[str], rounds: list[list[dict[str, float]]]) -> None:
    """`rounds` holds, per round, Bramble's speeds and then each peer's."""
    for test in tests:
        speeds = [[engine[test] for engine in engines] for engines in rounds]
        ratios = [ours / max(peers) for ours, *peers in speeds]
        medians = " | ".join(f"{statistics.median(engine):.1f}" for engine in zip(*speeds, strict=True))
        of_read = [engines[0][key] for engines in rounds if (key := f"{test} of read") in engines[0]]
        share = f"{statistics.median(of_read):.0%}" if of_read else ""
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {model.stem} | {test} | {medians} | {ratio} | {share} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--bramble", default="build/bramble", help="the program, with any flags")
    parser.add_argument(
        "--peer",
        action="append",
        required=True,
        metavar="NAME=COMMAND",
        help="may also be a bramble, with other flags",
    )
    parser.add_argument("--tests", nargs="+", choices=TESTS, default=["prefill", "decode"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--depth", type=int, default=4096, help="of the deep tests")
    parser.add_argument("--prompt-tokens", type=int, default=512)
    parser.add_argument("--decode-tokens", type=int, default=64)
    options = parser.parse_args()

    peers = dict(peer.split("=", 1) for peer in options.peer)
    engines = [Bramble(options.bramble, options)]
    for command in peers.values():
        is_bramble = Path(shlex.split(command)[0]).name == "bramble"
        engines.append((Bramble if is_bramble else LlamaBench)(command, options))
    print(
        f"| Model | Test | Bramble | {' | '.join(peers)} | Ratio to the faster (range) | Of read bandwidth |"
    )
    print("|---" * (len(peers) + 5) + "|")
    for model in options.models:
        rounds = [[engine.measure(model, options.tests) for engine in engines] for _ in range(options.rounds)]
        print_rows(model, options.tests, rounds)


if __name__ == "__main__":
    main()
