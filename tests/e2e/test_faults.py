"""A cluster of real processes whose nodes start late, die, freeze and return."""

import json
import os
import signal
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from support.programs import DEADLINE, free_port, wait_until

NOTICE = 30  # seconds that tell a lost worker being noticed from a hang, even on a loaded machine


def post(server, **fields):
    body = {"model": "any", "messages": [{"role": "user", "content": "hi"}], "temperature": 0}
    body |= {"ignore_eos": True, **fields}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{server.url}/v1/chat/completions", json.dumps(body).encode(), headers)
    return urllib.request.urlopen(request, timeout=DEADLINE)


def answer(server) -> str:
    with post(server, max_tokens=12) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def events(stream):
    return (json.loads(line[6:]) for line in stream if line.startswith(b"data: {"))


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
def expected(module_programs, tiny_model) -> str:
    """The answer of a single node."""
    server = module_programs.serve("--model", tiny_model, "--nthreads", 1)
    text = answer(server)
    server.stop()
    assert text
    return text


@pytest.fixture
def serve(programs, tiny_model):
    def start(*addresses, **options):
        return programs.serve("--model", tiny_model, "--nthreads", 1, "--workers", *addresses, **options)

    return start


def test_root_and_workers_start_in_any_order(programs, serve, expected):
    port = free_port()
    late = f"127.0.0.1:{port}"
    server = serve(late, programs.worker().address, ready=False)
    server.wait_for_output(f"waiting for .*{late}")
    assert server.health() == 503
    with pytest.raises(urllib.error.HTTPError) as refused:
        answer(server)
    assert refused.value.code == 503 and late in json.load(refused.value)["error"]["message"]

    programs.worker(port=port)
    server.wait_ready()
    assert answer(server) == expected


@pytest.mark.parametrize("nodes", [2, 3])
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_worker_fails_the_request_by_name_and_may_return(programs, serve, expected, fault, nodes):
    *others, victim = workers = [programs.worker() for _ in range(nodes - 1)]
    server = serve(*(worker.address for worker in workers))
    with post(server, stream=True) as stream:
        chunks = events(stream)
        next(chunk for chunk in chunks if chunk["choices"][0]["delta"].get("content"))
        victim.send_signal(fault)
        wait_until(lambda: server.health() == 503, "the loss to be noticed", NOTICE)
        *_, last = chunks
    message = last["error"]["message"]
    assert victim.address in message
    assert not any(worker.address in message for worker in others)

    if fault == signal.SIGSTOP:
        victim.send_signal(signal.SIGCONT)
    else:
        victim.wait()
        programs.worker(port=victim.port)
    server.wait_ready()
    assert answer(server) == expected


def test_a_worker_lost_while_idle_is_noticed(programs, serve):
    worker = programs.worker()
    server = serve(worker.address)
    worker.kill()
    wait_until(lambda: server.health() == 503, "the loss to be noticed", NOTICE)
    server.wait_for_output(f"warning: .*{worker.address}")


def test_inference_fails_by_name_when_a_worker_dies(programs, tiny_model):
    worker = programs.worker()
    args = ("--model", tiny_model, "--nthreads", 1, "--prompt", "a", "--ignore-eos")
    root = programs.start("inference", *args, "--workers", worker.address)
    wait_until(lambda: root.stdout, "the first token")
    worker.kill()
    assert root.wait(NOTICE) == 1
    message = root.stderr.splitlines()[-1]
    assert message.startswith("bramble: error: ") and worker.address in message


def test_a_root_stops_while_its_worker_is_frozen(programs, serve):
    worker = programs.worker()
    server = serve(worker.address)
    with post(server, stream=True) as stream:
        next(events(stream))
        worker.send_signal(signal.SIGSTOP)
        assert server.stop(NOTICE) == 0


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_workers_outlive_their_root_and_serve_the_next(programs, serve, expected, fault):
    addresses = [programs.worker().address for _ in range(2)]
    first = serve(*addresses)
    with post(first, stream=True) as stream:
        next(chunk for chunk in events(stream) if chunk["choices"][0]["delta"].get("content"))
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
