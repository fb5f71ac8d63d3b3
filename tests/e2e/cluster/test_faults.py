"""A cluster of real processes whose nodes start late, die, freeze and return."""

import os
import signal
from pathlib import Path

import pytest

from support.api_client import call, chat, chat_body, endless_body, receive, send, wait_for_load
from support.cluster_client import NOTICE, Stream, answer, cluster, replays, states, wait_for_workers
from support.programs import free_port, wait_until

LONG = 1000  # tokens: far more than are generated before a test can interrupt


def process_state(pid: int) -> list[str]:
    """The fields of /proc/PID/stat that follow the name: the state, the parent and so on."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ["X", "0"]


def is_running(pid: int) -> bool:
    return process_state(pid)[0] not in "XZ"


def children(parent) -> set[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return {pid for pid in pids if process_state(pid)[1] == str(parent.pid) and is_running(pid)}


@pytest.fixture(scope="module")
def single_node(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1)


@pytest.fixture(scope="module")
def expected(single_node):
    return answer(single_node)


@pytest.fixture(scope="module")
def expected_long(single_node):
    return answer(single_node, LONG)


@pytest.fixture
def serve(programs, tiny_model):
    def start(*addresses, wait=600, **options):
        flags = ("--nthreads", 1, "--worker-wait", wait, "--drain-time", 1, "--workers", *addresses)
        return programs.serve("--model", tiny_model, *flags, **options)

    return start


def test_root_and_workers_start_in_any_order(programs, serve, expected):
    port = free_port()
    late = f"127.0.0.1:{port}"
    server = serve(late, programs.worker().address, ready=False)
    server.wait_for_output(f"waiting for .*{late}")
    for refusal in (call(server, "GET", "/health"), chat(server, stream=True)):
        assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
        assert late in refusal.error["message"]
    assert states(server) == {late: "absent"}

    programs.worker(port=port)
    server.wait_ready()
    assert answer(server) == expected


def test_a_root_starts_without_a_worker_that_is_too_late_which_then_joins(programs, serve, expected):
    port = free_port()
    server = serve(late := f"127.0.0.1:{port}", wait=0.2)
    assert states(server) == {"root": "active", late: "absent"}
    assert answer(server) == expected
    programs.worker(port=port)
    wait_for_workers(server, late)
    assert answer(server) == expected


@pytest.mark.parametrize("nodes", [2, 3])
def test_a_stream_and_its_queue_go_on_without_a_killed_worker(
    programs, serve, expected, expected_long, nodes
):
    *others, victim = workers = [programs.worker() for _ in range(nodes - 1)]
    server = serve(*(worker.address for worker in workers), wait=0.5)
    stream = Stream(server, LONG).read(5)
    queued = Stream(server)
    victim.kill()
    assert (stream.whole(), queued.whole(), replays(server)) == (expected_long, expected, 1)
    blame = server.wait_for_output("warning: .*")[0]
    assert victim.address in blame and not any(worker.address in blame for worker in others)
    assert states(server)[victim.address] == "absent"

    programs.worker(port=victim.port)
    wait_for_workers(server, *(worker.address for worker in workers))
    assert answer(server) == expected


def test_a_worker_that_returns_in_time_keeps_the_plan(programs, serve, expected_long):
    workers = [programs.worker(), programs.worker()]
    server = serve(*(worker.address for worker in workers))
    stream = Stream(server, LONG).read(5)
    workers[0].send_signal(signal.SIGSTOP)
    wait_until(lambda: states(server)[workers[0].address] == "absent", "the loss to be noticed", NOTICE)
    assert (server.health(), cluster(server)["state"]) == (200, "regrouping")
    workers[0].send_signal(signal.SIGCONT)
    assert stream.whole() == expected_long
    assert (cluster(server)["loads"], cluster(server)["weight_bytes_sent"]) == (2, 0)
    assert all(worker.stderr.count("are in the shard cache") == 1 for worker in workers)  # kept in memory


def test_a_worker_that_is_told_to_stop_finishes_the_request_in_hand(programs, serve, expected):
    worker = programs.worker()
    server = serve(worker.address, wait=0)
    holder = send(server, endless_body())
    wait_for_load(server, 1, 0)
    queued = send(server, chat_body())
    worker.send_signal(signal.SIGTERM)
    worker.wait_for_output("leaving after")
    before = cluster(server)["nodes"][1]["bytes_sent"]
    wait_until(lambda: cluster(server)["nodes"][1]["bytes_sent"] > before, "it to go on working")
    holder.close()
    assert (worker.wait(NOTICE), receive(queued).status, replays(server)) == (0, 200, 0)
    assert answer(server) == expected


def test_inference_goes_on_when_a_worker_dies(programs, tiny_model):
    args = ("inference", "--model", tiny_model, "--nthreads", 1, "--prompt", "a", "--ignore-eos")
    args += ("--seed", 1, "--max-tokens", LONG, "--worker-wait", 0)
    worker = programs.worker()
    root = programs.start(*args, "--workers", worker.address)
    wait_until(lambda: root.stdout, "the first token")
    worker.kill()
    assert (root.wait(), replays(root)) == (0, 1)
    assert root.stdout_bytes == programs.run(*args).stdout_bytes


def test_a_root_stops_while_its_worker_is_frozen(programs, serve):
    worker = programs.worker()
    server = serve(worker.address)
    stream = Stream(server, LONG).read(1)
    worker.send_signal(signal.SIGSTOP)
    assert server.stop(NOTICE) == 0
    assert "shutting down" in stream.finish().error


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_workers_outlive_their_root_and_serve_the_next(programs, serve, expected, fault):
    addresses = [programs.worker().address for _ in range(2)]
    first = serve(*addresses)
    _stream = Stream(first, LONG).read(5)
    first.send_signal(fault)
    assert answer(serve(*reversed(addresses))) == expected
    first.kill()


def test_a_second_root_is_told_that_the_worker_is_busy(programs, serve, expected):
    worker = programs.worker()
    first = serve(worker.address)
    second = serve(worker.address, ready=False)
    second.wait_for_output(f"{worker.address}.*busy")
    assert answer(first) == expected
    first.stop()
    second.wait_ready()
    assert answer(second) == expected


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_local_workers_end_with_their_root(programs, tiny_model, expected, end):
    settings = {"BRAMBLE_LOCAL_WORKERS": 2, "BRAMBLE_PORT": free_port(), "BRAMBLE_MODEL": tiny_model}
    server = programs.start("serve", env=settings)
    server.wait_listening()
    server.wait_ready()
    assert answer(server) == expected
    workers = children(server)
    assert len(workers) == 2
    assert all(b"BRAMBLE_" not in Path(f"/proc/{pid}/environ").read_bytes() for pid in workers)

    os.kill(min(workers), signal.SIGSTOP)
    server.send_signal(end)
    server.wait(NOTICE)
    wait_until(lambda: not any(map(is_running, workers)), "the local workers to end", NOTICE)


def test_a_local_worker_that_dies_is_started_again(programs, tiny_model, expected):
    server = programs.serve("--model", tiny_model, "--local-workers", 1)
    (worker,) = children(server)
    os.kill(worker, signal.SIGKILL)
    server.wait_for_output("starting it again")
    wait_until(lambda: server.stderr.count("info: ready") == 2, "the cluster to heal")
    assert answer(server) == expected


def test_the_cluster_report_adds_up(programs, serve):
    worker = programs.worker()
    server = serve(worker.address, env={"BRAMBLE_SHARES": "3,1"})
    answer(server)

    def settled_nodes():
        nodes = cluster(server)["nodes"]
        return nodes if nodes[0]["bytes_sent"] > 0 else None

    root, other = wait_until(settled_nodes, "the report")
    assert [(node["name"], node["state"], node["share"]) for node in (root, other)] == [
        ("root", "active", 0.75),
        (f"worker {worker.address}", "active", 0.25),
    ]
    assert root["weight_bytes"] == 3 * other["weight_bytes"]
    assert (root["bytes_sent"], root["bytes_received"]) == (other["bytes_received"], other["bytes_sent"])
    for node in (root, other):
        assert node["memory_bytes"] > node["weight_bytes"]
        assert node["compute_seconds"] > 0 and node["wait_seconds"] > 0


@pytest.mark.parametrize(
    "fields",
    [
        {"temperature": 0, "frequency_penalty": 1.5},
        {"top_k": 3, "repeat_penalty": 2, "temperature": 2},
        {"logit_bias": {500: 4}},
        {"logprobs": True, "top_logprobs": 3},
    ],
    ids=["penalty", "repeats", "bias", "logprobs"],
)
def test_sending_only_the_best_logits_changes_no_reply(programs, serve, single_node, fields):
    server = serve(programs.worker().address, programs.worker().address)
    assert answer(server, 80, **fields) == answer(single_node, 80, **fields)
