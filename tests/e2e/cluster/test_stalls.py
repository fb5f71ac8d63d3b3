"""Nodes that answer but get nowhere: every wait ends, the right node is named, and /health says so."""

import contextlib
import signal
import socket
import threading
import time

import pytest

from support.api_client import call, chat
from support.cluster_client import NOTICE, Stream, answer, cluster, states, wait_for_workers
from support.faults import Node, stuck
from support.programs import wait_until

LONG = 1000  # tokens: far more than are generated before a test can interrupt
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def expected(module_programs, tiny_model):
    return answer(module_programs.serve("--model", tiny_model, "--nthreads", 1), LONG)


@pytest.fixture
def serve(programs, tiny_model):
    def start(*addresses, **options):
        flags = ("--nthreads", 1, "--worker-wait", 0.2, *(("--workers", *addresses) if addresses else ()))
        return programs.serve("--model", tiny_model, *flags, **options)

    return start


def problem_of(server, address: str) -> str:
    return next(node["problem"] or "" for node in cluster(server)["nodes"] if address in node["name"])


def test_a_stuck_worker_is_named_and_left_out_until_it_moves(programs, serve, expected):
    other, victim = programs.worker(), programs.worker()
    server = serve(other.address, victim.address)
    stream = Stream(server, LONG).read(50)
    with stuck(victim):
        wait_until(lambda: states(server)[victim.address] == "absent", "the stall to be noticed", NOTICE)
        assert stream.whole() == expected
        assert states(server) == {"root": "active", other.address: "active", victim.address: "absent"}
        assert "no progress" in problem_of(server, victim.address)
        health = programs.run("health", "--worker", "--port", victim.port, check=False)
        assert health.returncode == 1 and "is stuck" in health.stderr
    wait_for_workers(server, other.address, victim.address)


def test_a_worker_that_sticks_while_loading_is_left_out(lan, programs, serve, expected):
    node = Node(programs, lan[1], "--insecure", env={})
    node.host.limit_download("400kbit")
    server = serve(node.address, ready=False)
    server.wait_for_output(r"loading the model: \d+%")
    with stuck(node.process):
        server.wait_ready(NOTICE)
        assert "no progress" in problem_of(server, node.address)
        assert answer(server, LONG) == expected


@contextlib.contextmanager
def stuck_within_a_step(server, worker):
    """Between steps its thread might be halted with a lock, which no hung disk would do."""
    worker.send_signal(signal.SIGSTOP)
    time.sleep(0.2)  # the root comes to wait for it
    with stuck(server):
        worker.send_signal(signal.SIGCONT)
        yield


def test_a_stuck_root_says_so_and_goes_on_when_it_moves(programs, serve, expected):
    worker = programs.worker()
    server = serve(worker.address)
    answer(server, prompt="x" * 2000)  # so that the thread that computes is the busiest
    stream = Stream(server, LONG).read(200)
    with stuck_within_a_step(server, worker):
        wait_until(lambda: server.health() == 503, "the stall to be noticed", NOTICE)
        assert "the root is stuck" in call(server, "GET", "/health").error["message"]
        assert "the root is stuck" in programs.run("health", "--port", server.port, check=False).stderr
        assert chat(server).status == 503
        assert cluster(server)["stalled"]
    assert stream.whole() == expected
    server.wait_ready()


def test_a_suspended_root_blames_no_worker(programs, serve, expected):
    worker = programs.worker()
    server = serve(worker.address)
    server.send_signal(signal.SIGSTOP)
    worker.wait_for_output("no heartbeat")
    server.send_signal(signal.SIGCONT)
    server.wait_for_output("the root was suspended")
    wait_for_workers(server, worker.address)
    assert answer(server, LONG) == expected


@pytest.mark.long
def test_requests_do_not_wait_for_a_stuck_root_for_ever(programs, serve, expected):
    worker = programs.worker()
    server = serve(worker.address)
    answer(server, prompt="x" * 2000)  # so that the thread that computes is the busiest
    stream = Stream(server, LONG).read(200)
    with stuck_within_a_step(server, worker):
        assert "the root is stuck" in stream.finish().error
    server.wait_ready()
    assert answer(server, LONG) == expected


class Proxy:
    """Forwards connections to a worker. It can swallow what one of them carries, and still acknowledge it."""

    def __init__(self, port: int):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._carried: dict[socket.socket, int] = {}
        self._swallowed: socket.socket | None = None
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def _accept(self, port: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for source, target in (ends, ends[::-1]):
                    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._forward, args=(source, target), daemon=True).start()

    def _forward(self, source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError), source:
            while data := source.recv(65536):
                self._carried[source] = self._carried.get(source, 0) + len(data)
                if source is not self._swallowed:
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def swallow_the_busiest(self) -> None:
        self._swallowed = max(self._carried.copy().items(), key=lambda item: item[1])[0]

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def test_nodes_that_all_wait_for_each_other_start_again(programs, serve, expected):
    with contextlib.closing(Proxy(programs.worker().port)) as proxy:
        server = serve(proxy.address)
        stream = Stream(server, LONG).read(5)
        proxy.swallow_the_busiest()
        server.wait_for_output(f"{proxy.address}: no node has made progress", 2 * NOTICE)
        assert stream.whole() == expected
