"""Soaks three nodes, with TLS on loopback, in every API, switches of model, disconnects and worker faults.

    PYTHONPATH=tests .venv/bin/python tests/bench/soak.py MINUTES

Every reply and vector must equal that of one node which neither drafts nor caches. A round has one fault.
After it, with all nodes back and idle and the default model loaded, what each holds is printed. A wrong
answer, a hang, a crash or growth fails the run.
"""

import argparse
import collections
import random
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from soak_apis import COMPLETIONS, ENCODER_ROUTES, Json, read_choices
from soak_client import WORK, Client, post, require_same
from soak_nodes import CHAT_MODELS, NODE_NAMES, STAGES, Fault, Nodes, faults, start_references, write_models

from support.api_client import CHAT
from support.cluster_client import Stream, answer, cluster, replays
from support.programs import DEADLINE, Process, Programs
from support.usage import Holdings, holdings

CLIENTS = 4
ROUND_SECONDS = 10
LEAST_ROUNDS = 6
LONG_REPLY_TOKENS = 600
ALLOWED_GROWTH = Holdings(resident_mb=3, threads=0, descriptors=0)
FIXED_PROMPT = "How do bees keep warm in winter? " * 10  # several chunks of the saved prefixes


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


class Soak:
    """The rounds of one split."""

    def __init__(self, nodes: Nodes, references: dict[str, Process], pool: ThreadPoolExecutor, seed: str):
        self._nodes, self._references, self._pool = nodes, references, pool
        self._clients = [Client(nodes.root, references, f"{seed} {index}") for index in range(CLIENTS)]
        self._chance = random.Random(seed)

    def run(self, minutes: float) -> None:
        start = time.monotonic()
        rounds: list[list[Holdings]] = []
        usual_models: list[str] = []
        self._use_every_model()
        print(
            "minute  fault            checked  left  replays  loads  MB/threads/descriptors of", *NODE_NAMES
        )
        for fault in faults():
            usual_models = usual_models or self._chance.sample(list(CHAT_MODELS), len(CHAT_MODELS))
            self._run_round(fault, usual_models.pop(), amid_reply=len(rounds) % 3 == 0)
            rounds.append(self._measure())
            counts, minute = self._counts(), (time.monotonic() - start) / 60
            print(
                f"{minute:6.1f}  {fault.name:16} {counts['checked']:7} {counts['left']:5}",
                f"{replays(self._nodes.root):8} {cluster(self._nodes.root)['loads']:6}",
                *("{:7.1f}/{}/{}".format(*held) for held in rounds[-1]),
                flush=True,
            )
            if minute >= minutes and len(rounds) >= LEAST_ROUNDS:
                break
        self._check_work()
        assert not growth(rounds), "; ".join(growth(rounds))
        self._check_saved_prefixes()

    def _run_round(self, fault: Fault, usual_model: str, amid_reply: bool) -> None:
        stop, end = threading.Event(), time.monotonic() + ROUND_SECONDS
        running = [self._pool.submit(client.run, usual_model, stop) for client in self._clients]
        try:
            time.sleep(1)
            if amid_reply:
                self._interrupt_reply(fault, usual_model)
            else:
                fault.apply(self._nodes)
            time.sleep(max(0, end - time.monotonic()))
            self._nodes.wait_for_all()  # so that a worker also returns amid requests
        finally:
            stop.set()
        for each in running:
            each.result(DEADLINE)  # a stream that hangs still gets pings, so its socket never times out

    def _interrupt_reply(self, fault: Fault, model: str) -> None:
        """At a random time, a fault mostly meets a switch or idle nodes, and then nothing is replayed."""
        body: Json = {"model": model, "seed": self._chance.randrange(10**9)}
        stream = Stream(self._nodes.root, LONG_REPLY_TOKENS, **body).read(3)
        fault.apply(self._nodes)
        found = self._pool.submit(stream.whole).result(DEADLINE)
        require_same(found, answer(self._references[model], LONG_REPLY_TOKENS, **body), CHAT, body)

    def _measure(self) -> list[Holdings]:
        self._use_every_model()
        self._nodes.settle()
        time.sleep(0.3)  # for the last connections to close
        return [holdings(node) for node in self._nodes.everyone]

    def _use_every_model(self) -> dict[str, int]:
        """Leaves the same weights on each node and the default model loaded, whatever came before.

        Returns how many tokens of each chat model's prompt were cached.
        """
        self._nodes.settle()
        for path, route in ENCODER_ROUTES.items():
            post(self._nodes.root, path, route.request(["bees"]) | {"model": route.model})
        cached = {}
        for model in reversed(CHAT_MODELS):
            body = {"model": model, "prompt": FIXED_PROMPT, "max_tokens": 8, "seed": 1, "ignore_eos": True}
            found = post(self._nodes.root, COMPLETIONS, body)
            expected = post(self._references[model], COMPLETIONS, body)
            require_same(read_choices(found, False), read_choices(expected, False), COMPLETIONS, body)
            self._nodes.check_plan(model)
            cached[model] = found.json["timings"]["cache_n"]
        return cached

    def _counts(self) -> collections.Counter[str]:
        return sum((client.counts for client in self._clients), collections.Counter())

    def _check_work(self) -> None:
        counts = self._counts()
        work = {name: counts[name] for name in WORK} | {"replays": replays(self._nodes.root)}
        work |= {name: self._nodes.metric(name) for name in ("cached_tokens", "draft_accepted_tokens")}
        print(work)
        assert all(work.values()), f"never happened: {[name for name in work if not work[name]]}"

    def _check_saved_prefixes(self) -> None:
        """A new root can have cached tokens only from its disk."""
        self._nodes.restart_root()
        cached = self._use_every_model()
        print("tokens from the disk after a restart:", cached)
        assert all(cached.values()), "a prefix did not outlast the root"


def soak_split(
    folder: Path,
    models: dict[str, Path],
    references: dict[str, Process],
    split: str,
    minutes: float,
    seed: int,
) -> None:
    print(f"split by {split}")
    # The programs end before the pool, which frees any client that hangs.
    with ThreadPoolExecutor(CLIENTS + 1) as pool, Programs(folder) as programs:
        nodes = Nodes(programs, models, split)
        try:
            Soak(nodes, references, pool, f"{seed} {split}").run(minutes)
        except Exception:
            print(*(node.describe() for node in reversed(nodes.everyone)), sep="\n")
            raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("minutes", type=float, help="in all; each split takes at least six rounds")
    parser.add_argument("--split", choices=STAGES, help="only this one, instead of half the time for each")
    parser.add_argument("--seed", type=int, default=1, help="of the requests")
    options = parser.parse_args()
    splits = [options.split] if options.split else list(STAGES)
    with tempfile.TemporaryDirectory() as name, Programs(Path(name) / "references") as programs:
        folder = Path(name)
        models = write_models(folder)
        references = start_references(programs, models)
        for split in splits:
            soak_split(folder / split, models, references, split, options.minutes / len(splits), options.seed)
    print("passed")


if __name__ == "__main__":
    main()
