"""`bramble health`, as a container's health check runs it."""

import json
import signal
import urllib.request

import pytest

from support.programs import DEADLINE, free_port

KEY = "a key of sufficient length"


def complaint(programs, *args, **options) -> str:
    process = programs.run("health", *args, check=False, **options)
    assert (process.returncode, process.stdout) == (1, "")
    (line,) = process.stderr.splitlines()
    return line


def test_a_ready_server_is_found_by_its_own_settings_or_a_url(programs, tiny_model):
    env = {"BRAMBLE_MODEL": tiny_model, "BRAMBLE_API_KEY": "secret"}
    server = programs.serve(env=env)
    server.wait_for_output("info: ready")
    log = server.stderr
    env |= {"BRAMBLE_HOST": "0.0.0.0", "BRAMBLE_PORT": server.port}
    env |= {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": None, "NO_PROXY": None}
    assert programs.run("health", env=env).output == "ready\n"
    for url in (server.url, f"{server.url}/v1/", server.address):
        assert programs.run("health", "--url", url, env=env | {"BRAMBLE_PORT": 1}).output == "ready\n"
    assert server.stderr == log


def test_a_server_that_is_not_ready_says_why(programs, tiny_model):
    absent = f"127.0.0.1:{free_port()}"
    server = programs.serve("--model", tiny_model, "--workers", absent, "--worker-wait", 600, ready=False)
    server.wait_for_output(f"waiting for .*{absent}")
    assert absent in complaint(programs, "--port", server.port)


@pytest.mark.parametrize("flags", [[], ["--worker"]])
def test_a_closed_port_is_named(programs, flags):
    port = free_port()
    line = complaint(programs, "--port", port, *flags)
    assert f"127.0.0.1:{port}" in line and "refused" in line


@pytest.mark.parametrize("key", [None, KEY])
def test_checking_a_worker_disturbs_neither_it_nor_its_root(programs, tiny_model, key):
    env = {"BRAMBLE_CLUSTER_KEY": key}
    worker = programs.worker("--host", "127.0.0.1", env=env)
    log = worker.stderr
    assert programs.run("health", "--worker", "--port", worker.port).output == "ready\n"
    assert worker.stderr == log

    server = programs.serve("--model", tiny_model, "--workers", worker.address, env=env)
    assert programs.run("health", "--worker", env=env | {"BRAMBLE_PORT": worker.port}).output == "ready\n"
    with urllib.request.urlopen(f"{server.url}/cluster", timeout=DEADLINE) as answer:
        cluster = json.load(answer)
    assert (cluster["loads"], [node["state"] for node in cluster["nodes"]]) == (1, ["active", "active"])
    assert "warning" not in worker.stderr


def test_a_frozen_worker_fails_though_its_port_is_open(programs):
    worker = programs.worker()
    worker.send_signal(signal.SIGSTOP)
    assert "does not answer" in complaint(programs, "--worker", "--port", worker.port)
