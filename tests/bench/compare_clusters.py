"""Runs one-thread nodes on this machine in several ways, and prints median ratios to one node.

    compare_clusters.py MODEL.gguf|SHAPE [--cases link ...] [--dllama PROGRAM MODEL.m]

Every round runs all cases, and a ratio compares figures of one round. It needs two idle cores, and for the
half-speed node the right to use real-time scheduling.
"""

import argparse
import concurrent.futures
import contextlib
import multiprocessing
import os
import re
import secrets
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from compare_peers import run_json

PAIR = ["--nthreads", 1, "--local-workers", 1]
WI_FI = ["--link", "200mbit,2ms"]
PHASES = ("prefill", "decode")
GIGABIT_DELAY_SECONDS = 125e-6
GIGABIT_BYTES_PER_SECOND = 1e9 / 8 * 1448 / 1538
FLAGS = {
    "two-threads": ["--nthreads", 2],
    "one-thread": ["--nthreads", 1],
    "loopback": PAIR,
    "tls": [*PAIR, "--cluster-key", secrets.token_hex()],
    "link": [*PAIR, "--link", "1gbit,125us"],
    "wi-fi": [*PAIR, *WI_FI],
    "wi-fi-rows": [*PAIR, *WI_FI, "--split", "rows"],
    "emulated-link": ["--emulate-nodes", 2],
    "emulated-wi-fi": ["--emulate-nodes", 2, *WI_FI],
    "emulated-1": ["--emulate-nodes", 1],
    "emulated-4": ["--emulate-nodes", 4],
    "emulated-8": ["--emulate-nodes", 8],
}
# What each case is held against.
BASELINES = {
    "loopback": "two-threads",
    "link": "two-threads",
    "wi-fi": "one-thread",
    "wi-fi-rows": "one-thread",
    "emulated-link": "link",
    "emulated-wi-fi": "wi-fi",
    "emulated-4": "emulated-1",
    "emulated-8": "emulated-1",
    "tls": "loopback",
    "half-speed": "one-thread",
    "plan": "loopback",
    "plan-wi-fi": "wi-fi",
    "plan-4": "emulated-4",
    "plan-8": "emulated-8",
    "dllama": "loopback",
}
Result = dict[str, float]


def model_flags(options: argparse.Namespace) -> list[object]:
    """No folder can be made under /dev/null, so no run takes its shares from an earlier one."""
    return ["--model" if options.model.exists() else "--shape", options.model, "--cache-dir", os.devnull]


def bench(options: argparse.Namespace, flags: list[object], prefix: tuple[object, ...] = ()) -> Result:
    lengths = [
        "--prompt-tokens",
        options.prompt_tokens,
        "--decode-tokens",
        options.decode_tokens,
        "--repetitions",
        1,
    ]
    report = run_json([*prefix, options.bramble, "bench", "--json", *model_flags(options), *lengths, *flags])
    prefill, decode = report["tests"]
    return {
        "prefill": prefill["tokens_per_second"],
        "decode": decode["tokens_per_second"],
        "exchange": decode["seconds_per_exchange"],
        "exchanges": decode["exchanges"] / decode["tokens"],
        "bytes": decode["most_bytes_sent_per_token"],
        "share": report["nodes"][0]["share"],
    }


@contextlib.contextmanager
def worker(command: list[object]) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port), "--nthreads", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.5)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def steal_half_of(cpu: int) -> None:
    """In turns far shorter than a matrix takes, so that the core acts like a slower one."""
    os.sched_setaffinity(0, {cpu})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    while True:
        until = time.perf_counter() + 100e-6
        while time.perf_counter() < until:
            pass
        time.sleep(100e-6)


def with_half_speed_worker(options: argparse.Namespace) -> Result:
    fast, slow = sorted(os.sched_getaffinity(0))[:2]
    thief = multiprocessing.Process(target=steal_half_of, args=(slow,))
    thief.start()
    try:
        # Cores of one machine slow each other, so each node's own speed is taken while the other one works.
        with concurrent.futures.ThreadPoolExecutor() as pool:
            alone, beside = pool.map(
                lambda cpu: bench(options, FLAGS["one-thread"], ("taskset", "-c", cpu)), (slow, fast)
            )
        with worker(
            ["taskset", "-c", slow, options.bramble, "worker", "--shard-cache-size", "off"]
        ) as address:
            pair = bench(options, ["--nthreads", 1, "--workers", address], ("taskset", "-c", fast))
        assert thief.is_alive(), "the core was not slowed"
        own_speeds = {"slow": alone, "fast": beside}
        return pair | {f"{node} {p}": own[p] for node, own in own_speeds.items() for p in PHASES}
    finally:
        thief.kill()


def distributed_llama(options: argparse.Namespace) -> Result:
    program, model = options.dllama
    with worker([program, "worker"]) as address:
        command = [program, "inference", "--model", model, "--tokenizer", Path(model).with_suffix(".t")]
        command += [
            "--buffer-float-type",
            "q80",
            "--nthreads",
            1,
            "--max-seq-len",
            1024,
            "--workers",
            address,
        ]
        command += [
            "--prompt",
            "~" * options.prompt_tokens,
            "--steps",
            options.prompt_tokens + options.decode_tokens,
        ]
        output = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
    prefill, decode = map(float, re.findall(rb"tokens/s: ([\d.]+)", output))
    return {"prefill": prefill, "decode": decode}


def measure(case: str, options: argparse.Namespace) -> Result:
    if case.startswith("plan"):
        report = run_json([options.bramble, "plan", "--json", *model_flags(options), *FLAGS[BASELINES[case]]])
        return {phase: report[f"{phase}_tokens_per_second"] for phase in PHASES}
    special = {"half-speed": with_half_speed_worker, "dllama": distributed_llama}
    return special[case](options) if case in special else bench(options, FLAGS[case])


def remarks(case: str, results: dict[str, Result]) -> dict[str, float]:
    own = results[case]
    if case == "half-speed":
        ratios = {"fast node's share": own["share"]}
        for phase in PHASES:
            ratios[f"{phase}, slow to fast"] = own[f"slow {phase}"] / own[f"fast {phase}"]
            ratios[f"{phase}, pair to fast beside slow"] = own[phase] / own[f"fast {phase}"]
        return {f"{name} %": 100 * value for name, value in ratios.items()}
    found = {"us per exchange": 1e6 * own["exchange"]} if "exchange" in own else {}
    if case == "link" and "loopback" in results:
        on_the_wire = own["exchanges"] * GIGABIT_DELAY_SECONDS + own["bytes"] / GIGABIT_BYTES_PER_SECOND
        found["% hidden"] = 100 * (1 - (1 / own["decode"] - 1 / results["loopback"]["decode"]) / on_the_wire)
    return found


def print_row(case: str, rounds: list[dict[str, Result]]) -> None:
    cells = [case, BASELINES[case]]
    for phase in PHASES:
        speed = statistics.median(results[case][phase] for results in rounds)
        ratios = [results[case][phase] / results[BASELINES[case]][phase] for results in rounds]
        cells.append(
            f"{speed:.1f} | {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )
    notes = [remarks(case, results) for results in rounds]
    cells.append(
        ", ".join(f"{name}: {statistics.median(note[name] for note in notes):.0f}" for name in notes[0])
    )
    print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--bramble", default="build/bramble")
    parser.add_argument("--dllama", nargs=2, metavar=("PROGRAM", "MODEL.m"))
    parser.add_argument(
        "--cases",
        nargs="*",
        choices=sorted(set(BASELINES) - {"dllama"}),
        default=["loopback", "link", "wi-fi"],
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--prompt-tokens", type=int, default=512)
    parser.add_argument("--decode-tokens", type=int, default=64)
    options = parser.parse_args()

    cases = list(dict.fromkeys([*options.cases, *["dllama"] * bool(options.dllama)]))
    needed = list(dict.fromkeys(name for case in cases for name in (BASELINES[case], case)))
    rounds = [{case: measure(case, options) for case in needed} for _ in range(options.rounds)]
    print("| Case | Against | Prefill | Ratio (range) | Decode | Ratio (range) | Decode's details |")
    print("|---" * 7 + "|")
    for case in cases:
        print_row(case, rounds)


if __name__ == "__main__":
    main()
