"""Slows one of two nodes to a tenth and lets it recover, and prints the speed of every reply meanwhile.

    PYTHONPATH=tests .venv/bin/python tests/bench/slow_node.py MODEL [worker|root]

The slowness is emulated: the process is stopped for 45 ms of every 50. Run nothing else meanwhile.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.api_client import chat_body, send
from support.cluster_client import cluster
from support.faults import slowed
from support.programs import Process, Programs

REPLY_TOKENS = 64
SLOW_REQUESTS = 6
MOST_RECOVERY_REQUESTS = 30


def reply_speed(server: Process) -> float:
    """Tokens/s by the client's clock, so that the wait for a new plan counts too."""
    start = time.perf_counter()
    connection = send(server, chat_body("hi", max_tokens=REPLY_TOKENS, ignore_eos=True, cache_prompt=False))
    connection.sock.settimeout(3600)
    with connection.getresponse() as response:
        assert response.status == 200
        response.read()
    return REPLY_TOKENS / (time.perf_counter() - start)


def report(phase: str, server: Process, alone: float) -> list[float]:
    """Times a reply, and returns the shares after it."""
    speed = reply_speed(server)
    shares = [node["share"] for node in cluster(server)["nodes"]]
    listed = ", ".join(f"{share:.2f}" for share in shares)
    print(f"{phase:<12}{speed:6.1f} tokens/s, {speed / alone:.2f} of one node; shares {listed}", flush=True)
    return shares


def measure(programs: Programs, model: Path, victim: str) -> None:
    flags = ("--model", model, "--nthreads", 1, "--speculate", "off", "--max-seq-len", 1024)
    single = programs.serve(*flags)
    speeds = [reply_speed(single) for _ in range(3)]
    alone = statistics.median(speeds)
    print(f"one node: {alone:.1f} tokens/s ({min(speeds):.1f} to {max(speeds):.1f})")

    worker = programs.worker()
    server = programs.serve(*flags, "--workers", worker.address)
    for number in range(1, 3):
        report(f"healthy {number}", server, alone)
    with slowed((server if victim == "root" else worker).pid):
        for number in range(1, SLOW_REQUESTS + 1):
            report(f"slow {number}", server, alone)
    for number in range(1, MOST_RECOVERY_REQUESTS + 1):
        if min(report(f"recovered {number}", server, alone)) > 0.3:
            break
    report("at the end", server, alone)
    print(f"one node again: {reply_speed(single):.1f} tokens/s; loads: {cluster(server)['loads']}")


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
        measure(programs, Path(sys.argv[1]).resolve(), sys.argv[2] if len(sys.argv) > 2 else "worker")


if __name__ == "__main__":
    main()
