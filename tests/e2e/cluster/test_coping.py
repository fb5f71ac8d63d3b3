"""Many losses, a bad path, a worker that flaps or crawls, and memory that is refused."""

import dataclasses
import re
import resource
import time
from pathlib import Path

import pytest

from support.api_client import call, chat
from support.cluster_client import KEY, NOTICE, Stream, answer, cluster, replays, states, wait_for_workers
from support.faults import Node, slowed
from support.programs import wait_until
from support.shapes import SHAPES

LARGE_ENOUGH_TO_MEASURE = dataclasses.replace(SHAPES["tiny"], width=1024, ffn=8192, layers=3)


@pytest.fixture(scope="module")
def single_node(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1)


@pytest.fixture
def serve(programs, tiny_model):
    def start(*nodes, wait=0.2, model=tiny_model, **options):
        flags = ("--nthreads", 1, "--worker-wait", wait, "--workers", *(node.address for node in nodes))
        return programs.serve("--model", model, *flags, **options)

    return start


@pytest.mark.slow
def test_a_prompt_outlives_six_workers(programs, serve, single_node):
    workers = [programs.worker() for _ in range(6)]
    server = serve(*workers, wait=0)
    stream = Stream(server, prompt="x" * 12000).read(1)
    for count, worker in enumerate(workers, 1):
        worker.kill()
        wait_until(
            lambda count=count: replays(server) == count or server.health() != 200, "the replay", NOTICE
        )
    assert stream.whole() == answer(single_node, prompt="x" * 12000)


@pytest.mark.slow
def test_only_the_node_that_drops_large_packets_is_left_out(lan, programs, serve, tiny_model):
    expected = answer(programs.serve("--model", tiny_model, "--nthreads", 1), prompt="x" * 6000)
    first, victim, last = nodes = [Node(programs, host) for host in lan[1:]]
    server = serve(*nodes, env=KEY)
    stream = Stream(server, prompt="x" * 6000).read(1)
    victim.suffer("small-packets")
    assert stream.whole() == expected
    assert replays(server) == 1
    assert [name for name, state in states(server).items() if state != "active"] == [victim.address]
    victim.recover()
    wait_for_workers(server, first.address, victim.address, last.address)


@pytest.mark.slow
def test_a_worker_that_flaps_stays_out_until_it_is_steady(programs, serve):
    worker = programs.worker()
    server = serve(worker, wait=0)

    def state() -> str:
        return states(server)[worker.address]

    for flap in range(4):
        worker.kill()
        wait_until(lambda: state() == "absent" and "comes and" not in str(cluster(server)), "its absence")
        worker = programs.worker(port=worker.port)
        wait_until(lambda: state() == "active" or "comes and goes" in str(cluster(server)), "its return")
        assert (state() == "active") == (flap == 0)
    assert cluster(server)["loads"] == 4
    wait_for_workers(server, worker.address)


@pytest.mark.slow
def test_a_worker_that_crawls_becomes_a_spare(programs, serve, random_model):
    worker = programs.worker()
    server = serve(worker, model=random_model(LARGE_ENOUGH_TO_MEASURE))
    expected = answer(server, 40)

    def is_spare() -> bool:
        assert answer(server, 40) == expected
        return cluster(server)["nodes"][1].get("spare", False)

    with slowed(worker.pid, running=0.002, stopped=0.1):
        wait_until(is_spare, "the worker to become a spare", 2 * NOTICE)
        assert answer(server, 40) == expected
        root, spare = cluster(server)["nodes"]
        assert (root["share"], spare["slow"], spare["state"]) == (1, True, "absent")
        assert (
            f'bramble_node_slow{{node="worker {worker.address}"}} 1'
            in call(server, "GET", "/metrics").body.decode()
        )
        assert "only slows the others" in server.stderr


@pytest.mark.slow
def test_a_root_that_crawls_gives_up_its_share(programs, serve, random_model):
    worker = programs.worker()
    server = serve(worker, model=random_model(LARGE_ENOUGH_TO_MEASURE))
    expected = answer(server, 40)

    def only_leads() -> bool:
        assert answer(server, 40) == expected
        return cluster(server)["nodes"][0]["share"] == 0

    with slowed(server.pid, running=0.002, stopped=0.1):
        wait_until(only_leads, "the root to give up its share", 4 * NOTICE)
    worker.kill()
    assert answer(server, 40) == expected


def test_a_loss_as_the_cache_opens_leaves_no_prompt_under_another_salt(programs, serve):
    worker = programs.worker()
    secret = "a secret " * 20
    server = serve(worker, wait=0, env={"BRAMBLE_FIXED_STEP_COSTS": 1})
    # It ends with a wrong draft, which the next request must first undo.
    letters = {ord(letter): 20 for letter in "ab"}
    for seed in range(100):
        timings = chat(server, "ab" * 20, max_tokens=40, seed=seed, logit_bias=letters, stop="bb").json[
            "timings"
        ]
        if timings.get("draft_n", 0) > 1 and timings["draft_n_accepted"] == 0:
            break
    time.sleep(0.02)  # the engine is back to waiting for a request
    worker.kill()
    assert chat(server, secret, cache_salt="mine").status == 200
    assert chat(server, secret).json["timings"]["cache_n"] == 0


@pytest.mark.slow  # the sanitizers' own mappings would be refused too
def test_when_memory_is_refused_the_cache_gives_way_or_that_request_fails(programs, tiny_model, single_node):
    server = programs.serve("--model", tiny_model, "--nthreads", 1, env={"MALLOC_ARENA_MAX": 1})

    def mapped_bytes() -> int:
        return 1024 * int(re.search(r"VmSize:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])

    prompts = [letter * 300 for letter in "abcdef"]
    answer(server, prompt=prompts[0])
    answer(server, prompt=prompts[1])
    # The context takes 32 MB of addresses for each sequence, and a thread's stack 8.
    resource.prlimit(server.pid, resource.RLIMIT_AS, (mapped_bytes() + 20_000_000, resource.RLIM_INFINITY))
    for prompt in prompts[2:]:
        assert answer(server, prompt=prompt) == answer(single_node, prompt=prompt)
    assert "the root is out of memory" in server.stderr
    assert server.health() == 200
