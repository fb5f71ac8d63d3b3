"""Clients that send too much, or send or read too slowly."""

import contextlib
import json
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.api_client import CHAT, call, chat, chat_body, endless_body, exchange_bytes, wait_for_load
from support.programs import DEADLINE, wait_until

HEALTH = b"GET /health HTTP/1.1\r\nConnection: close\r\n"
MIB = 1 << 20


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1, "--max-seq-len", 32768)


@pytest.fixture
def begin(server):
    """begin(data) opens a connection that has sent `data`, and closes it after the test."""
    with contextlib.ExitStack() as stack:

        def connect(data):
            client = stack.enter_context(socket.create_connection((server.host, server.port), DEADLINE))
            client.sendall(data)
            return client

        yield connect


def post_head(path, length):
    return b"POST %s HTTP/1.1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % (path.encode(), length)


def refusal(answer):
    head, _, body = answer.partition(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(body)["error"]["message"]


def answered(clients, timeout=0):
    return select.select(clients, [], [], timeout)[0]


@pytest.mark.parametrize(
    ("head", "status", "cause"),
    [
        (HEALTH + b"A: b\r\n" * 100, 431, "over 100 headers"),
        (HEALTH + b"Cookie: " + b"x" * MIB, 431, "a header is larger than 8 KiB"),
        (HEALTH + (b"A: " + b"x" * 8000 + b"\r\n") * 5, 431, "headers are larger than 32 KiB"),
        (b"GET /" + b"x" * 9000, 414, "URL is too long"),
        (b"GET /health HTTP/1.1\n\n", 400, "CR LF"),
        (b"\x16\x03\x01", 400, "not HTTPS"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_bad_head_is_refused_before_it_ends(server, head, status, cause):
    found, message = refusal(exchange_bytes(server, head))
    assert found == status and cause in message
    assert cause in server.stderr


def test_headers_within_the_limits_pass(server):
    headers = b"A: b\r\n" * 95 + (b"A: " + b"x" * 8000 + b"\r\n") * 3
    assert exchange_bytes(server, HEALTH + headers + b"\r\n").startswith(b"HTTP/1.1 200")


def test_requests_sent_back_to_back_are_all_answered(server):
    first = b'POST /tokenize HTTP/1.1\r\nContent-Length: 15\r\n\r\n{"content":"a"}\r\n'
    assert exchange_bytes(server, first * 2 + HEALTH + b"\r\n").count(b"HTTP/1.1 200") == 3


def test_an_endless_chunk_size_is_refused(server):
    head = b"POST /tokenize HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert refusal(exchange_bytes(server, head + b"0" * 17 * MIB))[0] in (400, 413)


def test_large_bodies_share_a_budget(server, begin):
    body = b'{"content": "a"}'.ljust(7 * MIB)
    clients = [begin(post_head("/tokenize", len(body)) + body[:-1]) for _ in range(5)]
    wait_until(lambda: len(answered(clients)) == 2, "all but three to be refused")
    assert chat(server).status == 200
    refused = answered(clients)
    for client in clients:
        if client not in refused:
            client.sendall(body[-1:])
        answer = client.makefile("rb").read()
        assert answer.startswith(b"HTTP/1.1 429" if client in refused else b"HTTP/1.1 200")
        assert (b"server_busy" in answer) == (client in refused)
    assert [call(server, "POST", "/tokenize", body).status for _ in range(4)] == [200] * 4


@pytest.mark.parametrize("start", [HEALTH, post_head(CHAT, 100)], ids=["headers", "body"])
def test_slow_senders_make_way_when_connections_run_out(server, begin, start):
    clients = [begin(start) for _ in range(300)]
    assert call(server, "GET", "/health").status == 200
    first_out = answered(clients, DEADLINE)[0]
    status, message = refusal(first_out.makefile("rb").read())
    assert status == 408 and "ran out of connections" in message


@pytest.mark.full
def test_trickling_senders_and_a_stalled_reader_are_dropped(server, begin):
    def trickle(start):
        client = begin(start)
        wait_until(lambda: answered([client], 0.5) or not client.send(b"x"), "a refusal")
        return refusal(client.makefile("rb").read())

    body = json.dumps(
        endless_body(stream=True, logprobs=True, top_logprobs=20) | {"max_tokens": 3000}
    ).encode()
    begin(post_head(CHAT, len(body)) + body)
    wait_until(lambda: call(server, "GET", "/health").json["running"] == 1, "the stream to start")
    assert call(server, "POST", CHAT, chat_body()).status == 200
    assert "read the answer" not in server.stderr  # so the queue did not wait for the reader to be dropped
    with ThreadPoolExecutor() as pool:
        headers, body = pool.map(trickle, [HEALTH, post_head(CHAT, 1000)])
    assert headers == (408, "the headers took over 10 seconds")
    assert body == (408, "the body arrived at less than 16 KiB/s")
    server.wait_for_output("the client read the answer at less than 16 KiB/s")
    wait_for_load(server, 0, 0)
