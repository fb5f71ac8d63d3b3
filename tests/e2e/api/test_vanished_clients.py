"""Clients whose packets are dropped, as when a laptop is closed, and live ones that only seem as quiet."""

import json
import socket
import time
from dataclasses import replace

import pytest

from support.api_client import CHAT, call, chat, chat_body, endless_body, receive, send, wait_for_load
from support.programs import DEADLINE, wait_until
from support.shapes import SHAPES

CONTEXT = 1 << 19  # no machine fills this while a test runs
PROMISED = 30  # seconds


@pytest.fixture
def server(lan, programs, random_model):
    model = random_model(replace(SHAPES["tiny"], context=CONTEXT, kv_heads=1))
    return programs.serve("--model", model, "--host", lan[0].ip, "--nthreads", 1, "--max-seq-len", CONTEXT)


def send_from(host, server, body, place):
    with host.entered():
        connection = send(server, body)
    wait_for_load(server, 1, place)
    return connection


def stop_reading(host, server, body):
    """Sends a request behind one whose answer overfills the client's buffer."""
    with host.entered():
        client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    client.settimeout(DEADLINE)
    client.connect((server.host, server.port))
    text = json.dumps(body)
    chat_request = f"POST {CHAT} HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(text)}\r\n\r\n{text}"
    client.sendall(f"GET /metrics HTTP/1.1\r\n\r\n{chat_request}".encode())
    return client


def wait_for_leavers(server, count):
    wait_until(lambda: server.stderr.count("the client left") == count, f"{count} to leave", PROMISED)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompt_tokens", "stream"),
    [
        pytest.param(1, True, id="decode-stream"),
        pytest.param(1, False, id="decode-plain", marks=pytest.mark.full),
        pytest.param(CONTEXT - 100, True, id="prefill-stream", marks=pytest.mark.full),
        pytest.param(CONTEXT - 100, False, id="prefill-plain", marks=pytest.mark.full),
    ],
)
def test_vanished_clients_free_the_slot_and_the_queue(lan, server, prompt_tokens, stream):
    laptop, desktop = lan[1:3]
    running = endless_body(content="y" * prompt_tokens, stream=stream)
    bodies = [running, endless_body(stream=True), endless_body(stream=False)]
    vanishing = [send_from(laptop, server, body, place) for place, body in enumerate(bodies)]
    quiet = send_from(desktop, server, chat_body(seed=1), 3)
    with stop_reading(desktop, server, chat_body(stream=True)) as full:
        wait_for_load(server, 1, 4)
        laptop.cut_off()
        wait_for_leavers(server, len(vanishing))
        assert receive(quiet).json["choices"] == chat(server, seed=1).json["choices"]
        assert b"data: [DONE]" in full.makefile("rb").read()
    wait_for_load(server, 0, 0)


@pytest.mark.full
def test_a_live_client_with_a_full_buffer_keeps_its_place(lan, server):
    holder = send_from(lan[1], server, endless_body(), 0)
    with stop_reading(lan[1], server, chat_body(stream=True)) as full:
        wait_for_load(server, 1, 1)
        time.sleep(55)  # the kernel asks it ever more rarely, and by now has left a gap of over 20 seconds
        assert call(server, "GET", "/health").json["waiting"] == 1
        holder.close()
        assert b"data: [DONE]" in full.makefile("rb").read()
