"""The one slot and its queue: order, refusal, clients that leave, and shutdown."""

import contextlib
import json
import random
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import pytest

from support.api_client import call, chat, chat_body, connect, endless_body, receive, send, wait_for_load
from support.programs import wait_until

DEPTH = 3
CROWD = 200
SETTINGS = ("--max-seq-len", 32768, "--nthreads", 1, "--max-queue", DEPTH)


@pytest.fixture(scope="module")
def shared_server(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, *SETTINGS)


@pytest.fixture
def server(shared_server):
    wait_for_load(shared_server, 0, 0)
    return shared_server


def enqueue(server, bodies):
    """The first runs, and the rest wait in this order."""
    connections = []
    for waiting, body in enumerate(bodies):
        connections.append(send(server, body))
        wait_for_load(server, 1, waiting)
    return connections


def test_a_full_queue_refuses_and_then_runs_in_order(server):
    # Each prompt extends the one before, so its cached tokens tell which request ran just before it.
    bodies = [chat_body("x" * 20 * (place + 1), max_tokens=1) for place in range(DEPTH)]
    holder, *waiting = enqueue(server, [endless_body(), *bodies])
    for stream in (False, True):
        refusal = chat(server, stream=stream)
        assert (refusal.status, refusal.error["code"]) == (429, "queue_full")
        assert 0 < int(refusal.headers["Retry-After"]) <= 60
    holder.close()
    cached = [receive(each).json["usage"]["prompt_tokens_details"]["cached_tokens"] for each in waiting]
    assert cached == [len("Suser\n") + 20 * place for place in range(DEPTH)]


def test_health_answers_beside_a_full_queue_and_idle_connections(server):
    connections = enqueue(server, [endless_body()] * (DEPTH + 1))
    for _ in range(60):
        connections.append(connect(server))
        connections[-1].connect()
    assert call(server, "GET", "/health").json == {"status": "ok", "running": 1, "waiting": DEPTH}
    for connection in connections:
        connection.close()


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_place(server, stream):
    running, waiting = enqueue(server, [endless_body(stream=stream)] * 2)
    waiting.close()
    wait_for_load(server, 1, 0)
    running.close()
    wait_for_load(server, 0, 0)
    assert chat(server).status == 200


def test_a_client_may_leave_during_prefill(server):
    (leaver,) = enqueue(server, [endless_body(content="y" * 30000)])
    leaver.close()
    wait_for_load(server, 0, 0)
    assert chat(server).status == 200


def test_a_waiting_stream_is_kept_alive_in_a_way_that_its_clients_notice(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1)
    holders = enqueue(server, [endless_body()] * 8)
    chat = chat_body(stream=True, options={"num_predict": 1})
    # The route and its body, the lines that come at once, the start of the next, and a part of the end
    cases = [
        ("/v1/chat/completions", chat, 2, b": ping\n", b"data: [DONE]"),
        (
            "/v1/responses",
            chat | {"input": "Hi"},
            6,
            b"event: response.in_progress\n",
            b"response.incomplete",
        ),
        ("/v1/messages", chat, 3, b"event: ping\n", b"event: message_stop"),
        ("/api/chat", chat, 0, b'{"model":', b'"done":true'),
    ]
    connections = [connect(server) for _ in cases]
    for connection, (path, body, *_) in zip(connections, cases, strict=True):
        connection.request("POST", path, json.dumps(body | {"ignore_eos": True}))
    streams = [connection.getresponse() for connection in connections]
    for stream, (_, _, first_lines, sign, _) in zip(streams, cases, strict=True):
        assert [stream.readline() for _ in range(first_lines + 1)][-1].startswith(sign)
    assert call(server, "GET", "/health").json["waiting"] >= len(cases)
    for holder in holders:
        holder.close()
    assert all(end in stream.read() for stream, (*_, end) in zip(streams, cases, strict=True))


def crowd_body(place, **fields):
    # Each prompt extends the one before, so its cached tokens tell which requests ran before it.
    return chat_body("x" * (place + 1), **{"seed": place, "stream": place % 2 == 0, **fields})


def reply_of(answer):
    """The text and the cached tokens, streamed or not."""
    if answer.headers["Content-Type"] == "application/json":
        return answer.json["choices"][0]["message"]["content"], answer.json["timings"]["cache_n"]
    assert answer.events[-1] == "[DONE]"
    chunks = [json.loads(event) for event in answer.events[:-1]]
    text = "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)
    return text, chunks[-1]["timings"]["cache_n"]


def serve_crowd(server, connection_of, on_start):
    """All go at once, and a third leave. Returns each served place's cached tokens, and the leavers."""
    chance = random.Random(6)
    leaving = {place: chance.uniform(0, 0.2) for place in chance.sample(range(CROWD), CROWD // 3)}
    start = threading.Barrier(CROWD, on_start)

    def client(place):
        start.wait()
        with contextlib.closing(connection_of(place)) as connection:
            return time.sleep(leaving[place]) if place in leaving else receive(connection)

    with ThreadPoolExecutor(CROWD) as pool:
        answers = {place: answer for place, answer in enumerate(pool.map(client, range(CROWD))) if answer}
    wait_for_load(server, 0, 0)
    assert {answer.status for answer in answers.values()} <= {200, 429}
    replies = {place: reply_of(answer) for place, answer in answers.items() if answer.status == 200}
    for place, (text, _) in replies.items():
        assert text == reply_of(receive(send(server, crowd_body(place, stream=False))))[0]
    assert len({text for text, _ in replies.values()}) > len(replies) / 2  # or a mix-up would not show
    return {place: cached for place, (_, cached) in replies.items()}, set(leaving)


def test_a_crowd_that_arrives_at_once_gets_its_own_answers_or_429(programs, tiny_model):
    server = programs.serve("--model", tiny_model, *SETTINGS, "--max-queue", 64)
    served, _ = serve_crowd(server, lambda place: send(server, crowd_body(place)), None)
    assert len(served) > 20


def test_a_crowd_is_served_in_order_of_arrival(programs, tiny_model):
    depth = 150
    server = programs.serve("--model", tiny_model, *SETTINGS, "--max-queue", depth)
    holder, *connections = enqueue(server, [endless_body(), *map(crowd_body, range(depth))])
    for place in range(depth, CROWD):
        connections.append(send(server, crowd_body(place)))
        assert connections[-1].sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 429"
    served, leaving = serve_crowd(server, connections.__getitem__, holder.close)
    assert set(served) == set(range(depth)) - leaving
    # The one served before it had run, and none that came after it.
    for before, place in zip([-1, *served], served, strict=False):
        assert before < served[place] - len("Suser\n") <= place


def test_the_server_answers_while_the_model_downloads(programs):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}", "no_proxy": "*"}
        server = programs.serve("--model", "owner/name", env=env, ready=False)
        for answer in (call(server, "GET", "/health"), call(server, "GET", "/v1/models"), chat(server)):
            assert answer.status == 503 and "downloading" in answer.error["message"]


def test_a_signal_lets_the_accepted_requests_finish(programs, tiny_model):
    server = programs.serve("--model", tiny_model, *SETTINGS)
    expected = chat(server, seed=1).json["choices"]
    holder, plain, streaming = enqueue(server, [endless_body(), chat_body(seed=1), chat_body(stream=True)])
    server.send_signal(signal.SIGTERM)
    wait_until(lambda: server.health() == 503, "the drain to begin")
    assert "shutting down" in chat(server).error["message"]
    holder.close()
    assert server.wait() == 0
    assert receive(plain).json["choices"] == expected
    assert receive(streaming).events[-1] == "[DONE]"


def test_a_drain_that_runs_out_of_time_tells_every_open_request(programs, tiny_model):
    server = programs.serve("--model", tiny_model, *SETTINGS, "--drain-time", 0.2)
    streaming, plain = enqueue(server, [endless_body(stream=True), chat_body()])
    assert server.stop() == 0
    assert "shutting down" in json.loads(receive(streaming).events[-1])["error"]["message"]
    assert receive(plain).status == 503


@pytest.mark.parametrize("workers", [0, 1])
def test_damaged_weights_fail_the_request_in_words(programs, tiny_model, tmp_path, workers):
    damaged = shutil.copy(tiny_model, tmp_path / "damaged.gguf")
    for tensor in gguf.GGUFReader(damaged, "r+").tensors:
        if tensor.name == "output.weight":
            tensor.data[307, :2] = np.array([np.nan], np.float16).view(np.uint8)  # a block's scale
    server = programs.serve("--model", damaged, "--nthreads", 1, "--local-workers", workers)
    answer = chat(server)
    assert (answer.status, answer.headers["x-should-retry"]) == (500, "false")
    assert "NaN logit for token 307" in answer.error["message"]
    assert server.health() == 200
