"""Loads a server that has the tiny random model, and reports /health's latency and what the server holds.

    PYTHONPATH=tests load.py [--clients 200] [--requests 10000]

A third of the clients leave at a random moment. The others ask again as soon as they have an answer or a 429.
"""

import argparse
import asyncio
import collections
import contextlib
import json
import multiprocessing
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from support.programs import Process, Programs
from support.random_model import write_model
from support.usage import holdings

REPORTS = 10


async def ask(port: int, seed: int) -> str:
    """Returns the answer's status, or "left"."""
    chance = random.Random(seed)
    messages = [{"role": "user", "content": f"Request {seed}. " * chance.randint(1, 4)}]
    fields = {"model": "any", "messages": messages, "max_tokens": 8, "stream": chance.random() < 0.5}
    body = json.dumps(fields).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
    patience = chance.uniform(0, 0.2) if chance.random() < 1 / 3 else None
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        writer.write(head % len(body) + body)
        try:
            return (await asyncio.wait_for(reader.read(), patience)).split()[1].decode()
        except TimeoutError:
            return "left"


def run_crowd(port: int, clients: int, seeds: range) -> collections.Counter[str]:
    outcomes: collections.Counter[str] = collections.Counter()
    remaining = iter(seeds)

    async def client() -> None:
        for seed in remaining:
            outcomes.update([await ask(port, seed)])

    async def crowd() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(crowd())
    return outcomes


def time_health(server: Process) -> float:
    """Milliseconds, on a new connection."""
    start = time.perf_counter()
    assert server.health() == 200
    return (time.perf_counter() - start) * 1000


def measure(server: Process, options: argparse.Namespace) -> None:
    latencies: list[float] = []
    outcomes: collections.Counter[str] = collections.Counter()
    row = "{:>8} {:>12.1f} {:>8} {:>12}".format
    print("requests  resident MB  threads  descriptors\n" + row(0, *holdings(server)))
    most = holdings(server)
    # The crowd has its own process, so that the timing does not wait for Python's lock.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(int).result()
        for part in range(REPORTS):
            seeds = range(options.requests * part // REPORTS, options.requests * (part + 1) // REPORTS)
            crowd = pool.submit(run_crowd, server.port, options.clients, seeds)
            while not crowd.done():
                latencies.append(time_health(server))
                most = tuple(map(max, most, holdings(server)))
                time.sleep(0.01)
            outcomes += crowd.result()
            time.sleep(0.2)  # for the last connections to close
            print(row(seeds.stop, *holdings(server)))
    print(row("most", *most))
    print("outcomes:", dict(sorted(outcomes.items())))
    percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
    print(
        f"/health, {len(latencies)} times: median {percentiles[49]:.1f} ms, "
        f"99th percentile {percentiles[98]:.1f} ms, maximum {max(latencies):.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--max-queue", type=int, default=128)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
        model = write_model(Path(folder) / "tiny.gguf", "tiny", "q4_0")
        measure(programs.serve("--model", model, "--nthreads", 1, "--max-queue", options.max_queue), options)


if __name__ == "__main__":
    main()
