"""Seeded faults of every kind, on four hosts with TLS: no request is lost and no text changes."""

import collections
import os
import random
import re
import shutil
import signal
import time
from dataclasses import replace

import pytest

from support.cluster_client import KEY, Stream, answer, cluster, replays, states
from support.faults import Node
from support.programs import wait_until
from support.same_bits_models import MODELS
from support.shapes import SHAPES

KINDS = {
    "dense": (SHAPES["tiny"], "q4_0"),
    "mixture": MODELS["gpt_oss-q8_0"],
    "recurrent": MODELS["qwen35-q4_k_m"],
}
REQUESTS = {
    "decode": {"tokens": 80},
    "prefill": {"tokens": 4, "prompt": "x" * 450, "cache_prompt": False},
    "short": {"tokens": 4},
}
# How often each comes in 50 faults, and for how many seconds it may last before its remedy.
FAULTS = {
    "kill": (16, 0.3),
    "stop": (5, 0.3),
    "spoil-cache": (4, 0.3),
    "touch-model": (4, 0.3),
    "rewrite-model": (3, 0.3),
    "client-leaves": (3, 0.3),
    "freeze": (3, 6),
    "partition": (3, 6),
    "slow": (3, 2),
    "small-packets": (2, 6),
    "stall": (2, 12),
    "pause-root": (2, 6),
}


def spoil_shards(node: Node, chance: random.Random) -> None:
    for path in filter(os.path.isfile, node.cache_dir.glob("shards/**/*")):
        with path.open("r+b") as file:
            for _ in range(20):
                file.seek(chance.randrange(path.stat().st_size + 1))
                file.write(b"log text")


def kept_out(server) -> list[dict]:
    return [
        node
        for node in cluster(server)["nodes"]
        if re.search("comes and goes|left out", node["problem"] or "")
    ]


def faults_in_order(count: int, chance: random.Random) -> list[str]:
    every_kind = [fault for fault, (times, _) in FAULTS.items() for _ in range(times)]
    faults = every_kind * (count // len(every_kind)) or list(FAULTS)
    return chance.sample(faults, count)


@pytest.mark.full
@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "count", "split"),
    [
        (2, len(FAULTS), "rows"),
        (3, len(FAULTS), "layers"),
        *(pytest.param(seed, 50, ("rows", "layers")[seed % 2], marks=pytest.mark.long) for seed in range(20)),
    ],
)
def test_random_faults_lose_no_request_and_change_no_text(
    lan, programs, random_model, tmp_path, seed, count, split
):
    chance = random.Random(seed)
    kind = list(KINDS)[seed % len(KINDS)]
    shape, recipe = KINDS[kind]
    shape = replace(shape, layers=4) if split == "layers" else shape  # one for each host
    model = shutil.copyfile(random_model(shape, recipe), tmp_path / "model.gguf")
    flags = ("--model", model, "--nthreads", 1, "--max-seq-len", 512)
    alone = programs.serve(*flags)
    expected = {name: answer(alone, **body) for name, body in REQUESTS.items()}
    alone.stop()

    nodes = [Node(programs, host) for host in lan[1:]]
    flags += ("--split", split, "--worker-wait", 0.5, "--workers", *(node.address for node in nodes))
    server = programs.serve(*flags, env=KEY)
    interrupted = collections.Counter()
    for fault in faults_in_order(count, chance):
        phase = chance.choices(["decode", "prefill", None], [6, 2, 1])[0]
        pick, chunks, heals_early = chance.random(), chance.randrange(2, 10), chance.random() < 0.7
        seconds, damage = chance.uniform(0, FAULTS[fault][1]), random.Random(chance.random())
        # Workers that fail this often are kept out for minutes. A new root takes them all again.
        if len(kept_out(server)) > 1:
            assert server.stop() == 0
            server = programs.serve(*flags, env=KEY)
        active = wait_until(
            lambda server=server: (
                server.health() == 200 and [n for n in nodes if states(server).get(n.address) == "active"]
            ),
            "a worker",
        )
        victim, before = active[int(pick * len(active))], replays(server)
        streams = (
            [(Stream(server, **REQUESTS[phase]).read(chunks if phase == "decode" else 1), phase)]
            if phase
            else []
        )

        if fault == "pause-root":
            server.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            server.send_signal(signal.SIGCONT)
        elif fault == "touch-model":
            os.utime(model)
            victim.suffer("kill")
        elif fault == "rewrite-model":
            model.write_bytes(model.read_bytes())  # it is empty for a moment
            victim.suffer("kill")
        elif fault == "client-leaves":
            Stream(server, **REQUESTS["decode"]).read(1).close()
        elif fault == "spoil-cache":
            victim.suffer("kill")
            spoil_shards(victim, damage)
        else:
            victim.suffer(fault)
        try:
            streams.append((Stream(server, **REQUESTS["short"]), "short"))
            if heals_early or fault == "slow":
                time.sleep(seconds)
                victim.recover()
            for stream, name in streams:
                assert stream.whole() == expected[name], fault
        finally:
            victim.recover()
        interrupted[fault] += replays(server) > before
    print(
        f"seed {seed}, {kind} by {split}: {interrupted.total()} of {count} faults interrupted: {interrupted}"
    )
    assert interrupted.total() >= count // 5
