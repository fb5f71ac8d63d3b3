"""The root's checksums: they guard what travels to a worker, and spare a restart from reading it."""

import contextlib
import re
import socket
import socketserver
import threading
from pathlib import Path

import pytest

from support.cluster_client import answer, cluster, wait_for_workers
from support.programs import free_port

SPOILT_AT = 200_000  # bytes into a link, which only the weights reach
DAMAGES = {
    "flipped": lambda data: bytes(byte ^ 0x11 for byte in data),
    "inserted": lambda data: b"info: 0 of 1 MB of weights are in the shard cache\n" + data,
}


class Relay(socketserver.BaseRequestHandler):
    server: "SpoilingProxy"

    def handle(self) -> None:
        with contextlib.suppress(OSError), socket.create_connection(self.server.worker) as worker:
            back = threading.Thread(target=self.copy, args=(worker, self.request), daemon=True)
            back.start()
            self.copy(self.request, worker)
            back.join()

    def copy(self, source: socket.socket, target: socket.socket) -> None:
        count = 0
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(4096):
                count += len(data)
                is_due = source is self.request and count > SPOILT_AT and self.server.damages
                target.sendall(self.server.damages.pop()(data) if is_due else data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class SpoilingProxy(socketserver.ThreadingTCPServer):
    """Stands before a worker, and damages what that is sent, once."""

    daemon_threads = True

    def __init__(self, worker, damage):
        super().__init__(("127.0.0.1", free_port()), Relay)
        self.worker, self.damages = (worker.host, worker.port), [damage]
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


@pytest.mark.parametrize("damage", DAMAGES)
def test_weights_spoilt_on_the_way_are_neither_used_nor_kept(programs, tiny_model, damage):
    flags = ("--model", tiny_model, "--nthreads", 1)
    expected = answer(programs.serve(*flags), logprobs=True)
    worker = programs.worker()
    with SpoilingProxy(worker, DAMAGES[damage]) as proxy:
        server = programs.serve(*flags, "--workers", proxy.address, "--shares", "1,1")
        wait_for_workers(server, proxy.address)
        assert proxy.damages == []
        assert answer(server, logprobs=True) == expected
        assert "the weights were damaged on their way" in worker.stderr
        server.stop()
    worker.stop()

    server = programs.serve(*flags, "--workers", programs.worker().address, "--shares", "1,1")
    assert (answer(server, logprobs=True), cluster(server)["weight_bytes_sent"]) == (expected, 0)


def test_a_restart_reads_only_the_roots_slice_unless_its_checksums_are_lost(programs, random_model):
    model = random_model("tiny", "f32")

    def start() -> tuple[float, int]:
        """The part of the model that the root reads, and the bytes that it sends."""
        worker = programs.worker()
        server = programs.serve("--model", model, "--workers", worker.address, "--shares", "1,7")
        read = int(re.search(r"rchar: (\d+)", Path(f"/proc/{server.pid}/io").read_text())[1])
        sent = cluster(server)["weight_bytes_sent"]
        server.stop()
        worker.stop()
        return read / model.stat().st_size, sent

    cold, _ = start()
    warm, sent = start()
    assert (sent, warm < cold - 0.7) == (0, True)

    (file,) = (programs.home / ".cache/bramble/checksums/v1").iterdir()
    file.write_bytes(b"spoilt" + file.read_bytes()[6:])
    assert start() == (pytest.approx(cold, rel=0.05), 0)
    assert start() == (pytest.approx(warm, rel=0.05), 0)
