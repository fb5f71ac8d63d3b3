"""Cluster keys, and strangers at a worker's port."""

import contextlib
import hmac
import random
import re
import socket
import stat
import subprocess

import pytest

from support.cluster_client import KEY, answer, states

LOCAL = ("--host", "127.0.0.1")


def test_keygen_makes_fresh_keys_and_overwrites_none(programs, tmp_path):
    keys = [programs.run("keygen").stdout for _ in range(2)]
    assert keys[0] != keys[1] and re.fullmatch("[0-9a-f]{64}\n", keys[0])
    file = tmp_path / "cluster.key"
    programs.run("keygen", "--output", file)
    key = file.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in programs.run("keygen", "--output", file, check=False).stderr
    assert file.read_text() == key


def test_a_key_in_a_file_or_a_variable_gives_the_same_replies_and_stays_out_of_logs(
    programs, tiny_model, tmp_path
):
    key = KEY["BRAMBLE_CLUSTER_KEY"]
    (tmp_path / "key").write_text(f"{key}\r\n")
    worker = programs.worker(*LOCAL, "--cluster-key-file", tmp_path / "key", "--log-level", "debug")
    flags = ("--local-workers", 1, "--workers", worker.address, "--log-level", "debug")
    server = programs.serve("--model", tiny_model, *flags, env=KEY)
    assert list(states(server).values()) == ["active"] * 3
    assert answer(server) == answer(programs.serve("--model", tiny_model))
    assert key not in server.output + worker.output


@pytest.mark.parametrize(
    ("root_key", "worker_key", "expected"),
    [
        (KEY, {}, "it has no cluster key"),
        ({}, KEY, "has a cluster key and the root has none"),
        (KEY, {"BRAMBLE_CLUSTER_KEY": "the key of another cluster"}, "it has another cluster key"),
    ],
)
def test_keys_that_differ_are_refused_in_words(programs, tiny_model, root_key, worker_key, expected):
    worker = programs.worker(*LOCAL, env=worker_key)
    args = ("serve", "--port", 0, "--model", tiny_model, "--workers", worker.address)
    root = programs.run(*args, env=root_key, check=False)
    assert root.returncode == 1
    assert worker.address in root.stderr and expected in root.stderr


def test_openssl_itself_sees_tls_1_3_with_that_key(programs):
    worker = programs.worker(*LOCAL, env=KEY)
    secret = hmac.digest(KEY["BRAMBLE_CLUSTER_KEY"].encode(), b"bramble tls\n", "sha256")

    def shake_hands(*flags):
        command = ["openssl", "s_client", "-connect", worker.address, "-psk", secret.hex(), *flags]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60, check=False
        )

    assert "Reused, TLSv1.3" in shake_hands().stdout
    assert shake_hands("-tls1_2").returncode != 0


@pytest.mark.parametrize("key", [{}, KEY], ids=["open", "keyed"])
def test_strangers_neither_crash_a_worker_nor_keep_the_root_out(programs, tiny_model, key):
    worker = programs.worker(*LOCAL, env=key)
    chance = random.Random(1)
    with contextlib.ExitStack() as stack:
        for number in range(300):
            stranger = stack.enter_context(socket.create_connection((worker.host, worker.port)))
            opening = [b"", b"\x16\x03\x01", b"BRAMBLE\0", b"GET / HTTP/1.1\r\n"][number % 4]
            stranger.sendall(opening + chance.randbytes(chance.choice([0, 5, 500])))
        server = programs.serve(
            "--model", tiny_model, "--worker-wait", 600, "--workers", worker.address, env=key
        )
        assert answer(server) == answer(programs.serve("--model", tiny_model))
