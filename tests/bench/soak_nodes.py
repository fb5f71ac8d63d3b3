"""For the soak test: its models, the three nodes that serve them, and the faults that they suffer."""

import itertools
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from support.api_client import call, wait_for_load
from support.cluster_client import KEY, cluster, states
from support.embedding_models import write_embedding_model, write_reranker
from support.programs import DEADLINE, Process, Programs, wait_until
from support.random_model import write_model
from support.references import FAMILY_CASES
from support.same_bits_models import MODELS
from support.shapes import SHAPES

CONTEXT = 2048
DISK_MB = 8  # small enough that files are deleted throughout a run
STEADY_SECONDS = 120  # the root forgives the losses of a worker that has been up for so long
FLAGS = ("--nthreads", 1, "--max-seq-len", CONTEXT)
NODE_NAMES = ("root", "worker 1", "worker 2")
STAGES = {"rows": 1, "layers": len(NODE_NAMES)}
CHAT_MODELS = {
    "dense": (SHAPES["tiny"], "q4_0"),
    "recurrent": (FAMILY_CASES["qwen35"], "q8_0"),
    "mixture": MODELS["gpt_oss-q8_0"],  # with sliding windows
}


def write_models(folder: Path) -> dict[str, Path]:
    """By id, the default first. Four layers are enough for a stage on each node."""
    models = {
        name: write_model(folder / f"{name}.gguf", replace(shape, layers=4, context=CONTEXT), recipe)
        for name, (shape, recipe) in CHAT_MODELS.items()
    }
    return models | {
        "embedder": write_embedding_model(folder / "embedder"),
        "reranker": write_reranker(folder / "reranker"),
    }


def start_references(programs: Programs, models: dict[str, Path]) -> dict[str, Process]:
    """A single node for each model, so that no expected reply comes from a switch, a draft or a cache."""
    plain = (*FLAGS, "--speculate", "off", "--prefix-cache-size", "off")
    return {name: programs.serve("--model", path, *plain) for name, path in models.items()}


class Nodes:
    """A root and two workers. The first worker is never killed, so that a leak in a worker adds up."""

    def __init__(self, programs: Programs, models: dict[str, Path], split: str):
        self._programs, self._models, self._split = programs, models, split
        self._cache_dir = programs.folder / "root-cache"
        self.workers = [self._start_worker(0), self._start_worker(0)]
        self._addresses = [worker.address for worker in self.workers]
        self.root = self._start_root()

    @property
    def everyone(self) -> list[Process]:
        return [self.root, *self.workers]

    def _start_root(self) -> Process:
        default, *others = self._models.values()
        return self._programs.serve(
            *("--model", default, "--models", *others, *FLAGS),
            *("--prefix-cache-size", "2mb", "--prefix-cache-disk-size", f"{DISK_MB}mb"),
            *("--cache-dir", self._cache_dir, "--split", self._split),
            *("--worker-wait", 1, "--workers", *self._addresses),
            env=KEY,
        )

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

    def restart_root(self) -> None:
        """Also checks the size of the saved prefixes, which is only certain while nothing writes them."""
        assert self.root.stop() == 0, self.root.describe()
        saved = sum(path.stat().st_size for path in self._cache_dir.glob("prefixes/v1/*"))
        assert 0 < saved <= DISK_MB << 20, f"the saved prefixes take {saved} bytes of {DISK_MB} MB"
        self.root = self._start_root()

    def wait_for_all(self) -> None:
        def are_active() -> bool:
            for node in self.everyone:
                assert node.returncode is None, f"exited with {node.returncode}:\n{node.describe()}"
            return list(states(self.root).values()) == ["active"] * len(NODE_NAMES)

        # The root may keep a worker out for up to twice STEADY_SECONDS.
        wait_until(are_active, "all nodes to be active", 2 * STEADY_SECONDS + DEADLINE)

    def settle(self) -> None:
        """Waits until all nodes are back and idle."""
        self.wait_for_all()
        self.root.wait_ready()
        wait_for_load(self.root, 0, 0)

    def check_plan(self, model: str) -> None:
        """An unknown name would select the default model, and a node may be left without a share."""
        state = cluster(self.root)
        stages = {node["stage"] for node in state["nodes"]}
        assert (state["model"], stages) == (model, set(range(STAGES[self._split]))), state

    def metric(self, name: str) -> int:
        lines = call(self.root, "GET", "/metrics").body.decode().splitlines()
        return int(dict(line.rsplit(" ", 1) for line in lines)[f"bramble_{name}_total"])


class Fault(NamedTuple):
    name: str
    apply: Callable[[Nodes], None]


# By worker: the faults after which the root counts it as lost.
LOSSES = {
    1: [
        Fault("kill", lambda nodes: nodes.restart(signal.SIGKILL, 3)),
        Fault("terminate", lambda nodes: nodes.restart(signal.SIGTERM, 2)),
        Fault("kill, back soon", lambda nodes: nodes.restart(signal.SIGKILL, 0)),
        Fault("freeze 2", lambda nodes: nodes.freeze(1, 4.5)),
        Fault("kill", lambda nodes: nodes.restart(signal.SIGKILL, 1)),
    ],
    0: [Fault("freeze 1", lambda nodes: nodes.freeze(0, 6.5))],
}
PAUSES = [
    Fault("freeze 1 briefly", lambda nodes: nodes.freeze(0, 2)),
    Fault("freeze 2 briefly", lambda nodes: nodes.freeze(1, 2)),
]


def faults() -> Iterator[Fault]:
    """Each is to be taken when all nodes are back from the one before.

    The root keeps out a worker that is lost again soon, for twice as long each time, so endless losses would
    soak two nodes. A worker is therefore lost twice in a row, and then only paused until it counts as steady.
    """
    losses = {worker: itertools.cycle(kinds) for worker, kinds in LOSSES.items()}
    pauses = itertools.cycle(PAUSES)
    steady_at = dict.fromkeys(LOSSES, 0.0)
    while True:
        for worker in LOSSES:
            if time.monotonic() >= steady_at[worker]:
                yield from itertools.islice(losses[worker], 2)
                steady_at[worker] = time.monotonic() + STEADY_SECONDS
        yield next(pauses)
