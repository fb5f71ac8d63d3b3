"""Clients that send too much, or send or read too slowly, or come in crowds.

These hold what cpp-httplib cannot do with its own sockets and threads, and server/http does for it.
"""

import contextlib
import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.api_client import CHAT, call, chat, chat_body, endless_body, exchange_bytes, wait_for_load
from support.programs import DEADLINE, wait_until
from support.usage import cap_memory, holdings

HEALTH = b"GET /health HTTP/1.1\r\nConnection: close\r\n"
MIB = 1 << 20
SETTINGS = ("--nthreads", 1, "--max-seq-len", 32768)


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, *SETTINGS)


@pytest.fixture
def begin(server):
    """begin(data) opens a connection that has sent `data`, and closes it after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda data: stack.enter_context(dial(server, data))


def dial(server, data):
    client = socket.create_connection((server.host, server.port), DEADLINE)
    client.sendall(data)
    return client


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
        (HEALTH + b"A: b\n\n", 400, "CR LF"),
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


@pytest.mark.parametrize(("excess", "status"), [(0, b"200"), (1, b"431")])
def test_the_limits_on_headers_are_exact(server, excess, status):
    def header(size):
        return b"A: ".ljust(size - 2, b"x") + b"\r\n"

    whole = HEALTH + header(8192) * 3
    for head in (HEALTH + header(8192 + excess), whole + header(32768 + excess - len(whole) - 2)):
        assert exchange_bytes(server, head + b"\r\n").split()[1] == status


def test_a_refused_head_gets_a_whole_plain_answer(server):
    answer = call(server, "GET", "/health", None, {"Accept-Encoding": "gzip, br", "Cookie": "x" * 9000})
    assert (answer.status, answer.error["code"]) == (431, "headers_too_large")
    assert answer.headers.get_all("Content-Length") == [str(len(answer.body))]


def test_a_client_that_expects_it_is_told_to_continue(begin):
    body = b'{"content":"a"}'
    client = begin(post_head("/tokenize", len(body))[:-2] + b"Expect: 100-continue\r\n\r\n")
    answers = client.makefile("rb")
    assert [answers.readline(), answers.readline()] == [b"HTTP/1.1 100 Continue\r\n", b"\r\n"]
    client.sendall(body)
    assert answers.read().endswith(b'{"tokens":[97]}')


def test_a_connection_ends_when_idle_or_after_a_thousand_requests(server):
    request = b"GET /health HTTP/1.1\r\n\r\n"
    assert exchange_bytes(server, request).count(b"HTTP/1.1 ") == 1
    assert exchange_bytes(server, request * 1001).count(b"HTTP/1.1 ") == 1000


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
    for client in clients:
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


def finish_in_reverse(server, count):
    """The statuses of so many requests that were all open at once. The last to begin is answered first."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(dial(server, HEALTH)) for _ in range(count)]
        for client in reversed(clients):
            client.sendall(b"\r\n")
            yield int(client.makefile("rb").readline().split()[1])


def test_a_deep_queue_has_descriptors_beyond_the_usual_limit_and_no_idle_threads(programs, tiny_model):
    # Inherited descriptors stand for a thousand waiting clients.
    crowd = 'ulimit -Sn 2048; for n in {20..1100}; do eval "exec $n</dev/null"; done; ulimit -Sn 1024'
    serve = (programs.path(), "serve", "--port", 0, "--model", tiny_model, *SETTINGS, "--max-queue", 1024)
    server = programs.start("-c", f'{crowd}; exec "$@"', "bash", *serve, program="/bin/bash")
    server.wait_listening()
    server.wait_ready()
    assert holdings(server).threads < 50
    assert list(finish_in_reverse(server, 30)) == [200] * 30


@pytest.mark.slow
def test_clients_take_turns_when_no_thread_can_start(programs, tiny_model):
    server = programs.serve("--model", tiny_model, *SETTINGS)
    cap_memory(server, 4, threads=0)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(dial(server, HEALTH)) for _ in range(10)]
        for client in reversed(clients):
            client.sendall(b"\r\n")
        assert [client.makefile("rb").readline().split()[1] for client in clients] == [b"200"] * 10


def test_a_shutdown_neither_awaits_nor_blames_a_client_that_is_still_sending(programs, tiny_model):
    server = programs.serve("--model", tiny_model, *SETTINGS)
    with dial(server, b"GET /health HTTP/1.1\r\n\r\n" + HEALTH) as client:
        answers = client.makefile("rb")
        assert answers.readline().startswith(b"HTTP/1.1 200")
        assert server.stop() == 0
        assert b"HTTP/1.1" not in answers.read()


@pytest.mark.full
def test_a_steady_sender_may_take_longer_than_ten_seconds(begin):
    pieces = [b'{"content":"a"}', *[b" " * (32 << 10)] * 48]
    client = begin(post_head("/tokenize", sum(map(len, pieces))))
    for piece in pieces:
        time.sleep(0.25)
        client.sendall(piece)
    assert client.makefile("rb").readline().startswith(b"HTTP/1.1 200")


@pytest.mark.full
def test_trickling_senders_and_a_stalled_reader_are_dropped(server, begin):
    def trickle(start):
        client = begin(start)
        wait_until(lambda: answered([client], 0.5) or not client.send(b"x"), "a refusal")
        return refusal(client.makefile("rb").read())

    body = json.dumps(
        endless_body(stream=True, logprobs=True, top_logprobs=20) | {"max_tokens": 3000}
    ).encode()
    reader = begin(post_head(CHAT, len(body)) + body)
    wait_until(lambda: call(server, "GET", "/health").json["running"] == 1, "the stream to start")
    assert call(server, "POST", CHAT, chat_body()).status == 200
    assert "read the answer" not in server.stderr  # so the queue did not wait for the reader to be dropped
    with ThreadPoolExecutor() as pool:
        headers, body = pool.map(trickle, [HEALTH, post_head(CHAT, 1000)])
    assert headers == (408, "the headers took over 10 seconds")
    assert body == (408, "the body arrived at less than 16 KiB/s")
    server.wait_for_output("the client read the answer at less than 16 KiB/s")
    assert len(reader.makefile("rb").read()) < MIB  # all that the kernel had queued for it
    wait_for_load(server, 0, 0)
