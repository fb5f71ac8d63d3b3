"""Several models on one cluster. Each reply is compared with that of a server which has only that model."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from support import references
from support.api_client import call, chat
from support.cluster_client import NOTICE, Stream, answer, cluster, wait_for_workers
from support.embedding_models import write_embedding_model
from support.faults import seeing
from support.hub import NAME
from support.programs import Programs, free_port, wait_until
from support.shapes import SHAPES, Shape
from support.usage import holdings

KINDS = {"dense": "tiny", "mixture": references.CASES["qwen3moe"], "recurrent": references.CASES["qwen35"]}
SETTINGS = ("--nthreads", 1, "--max-seq-len", 512)


@pytest.fixture(scope="module")
def folder(module_programs, random_model) -> Path:
    models = module_programs.folder / "models"
    models.mkdir()
    for name, shape in KINDS.items():
        shutil.copy(random_model(shape), models / f"{name}.gguf")
    return models


@pytest.fixture(scope="module")
def expected(module_programs, folder) -> dict:
    replies = {}
    for name in KINDS:
        server = module_programs.serve("--model", folder / f"{name}.gguf", *SETTINGS)
        replies[name] = answer(server)
        server.stop()
    assert len({str(reply) for reply in replies.values()}) == len(KINDS)
    return replies


def statuses(server) -> dict[str, str]:
    return {model["id"]: model["status"] for model in call(server, "GET", "/v1/models").json["data"]}


def sockets_of(process) -> set[str]:
    links = (os.readlink(path) for path in Path(f"/proc/{process.pid}/fd").iterdir() if path.exists())
    return {link for link in links if link.startswith("socket:")}


def test_a_hundred_switches_with_a_worker_lost_change_no_text_and_leak_no_memory(programs, folder, expected):
    workers = [programs.worker("--cache-dir", programs.folder / name) for name in "ab"]
    addresses = [worker.address for worker in workers]
    flags = ("--models", folder, "--worker-wait", 0.2, "--workers", *addresses)
    server = programs.serve("--model", folder / "dense.gguf", *SETTINGS, *flags)
    wait_for_workers(server, *addresses)
    assert statuses(server) == {"dense": "loaded", "mixture": "unloaded", "recurrent": "unloaded"}

    def switch(times: int) -> None:
        for number in range(times):
            name = list(KINDS)[(number + 1) % 3]
            assert answer(server, model=name) == expected[name]
            assert cluster(server)["model"] == name

    first_sockets = sockets_of(workers[0])
    switch(30)
    assert len(first_sockets & sockets_of(workers[0])) >= 2, "the listener and the control channel stay"
    assert set(statuses(server).values()) == {"loaded"}
    assert workers[0].stderr.count("are in the shard cache") == 3, "the weights stay in memory"
    wait_until(lambda: server.stderr.count("changing to mixture") == 10, "a line for each change")

    undisturbed = answer(server, 400, model="mixture")
    running = Stream(server, 400, model="mixture").read(2)
    workers[1].kill()
    assert running.whole() == undisturbed
    switch(21)
    wait_for_workers(server, addresses[0])
    before = [holdings(process) for process in (server, workers[0])]
    switch(51)
    for process, earlier in zip((server, workers[0]), before, strict=True):
        # A sanitizer keeps freed memory for a while.
        assert (
            holdings(process).resident_mb < earlier.resident_mb + 3
            or b"libasan" in Path(f"/proc/{process.pid}/maps").read_bytes()
        )
    assert cluster(server)["loads"] >= 103


def test_a_restarted_worker_finds_each_models_slice_in_its_shard_cache(programs, folder, expected):
    worker = programs.worker()
    server = programs.serve(
        "--model", folder / "dense.gguf", "--models", folder, *SETTINGS, "--workers", worker.address
    )
    answer(server, model="mixture")
    assert cluster(server)["weight_bytes_sent"] > 0
    worker.kill()
    programs.worker(port=worker.port)
    for name in ("mixture", "dense"):
        assert answer(server, model=name) == expected[name]
        wait_for_workers(server, worker.address)
        assert cluster(server)["weight_bytes_sent"] == 0


def test_requests_for_different_models_share_the_one_queue(programs, folder, expected):
    server = programs.serve(
        "--model", folder / "dense.gguf", "--models", folder, *SETTINGS, "--local-workers", 1
    )
    names = list(KINDS) * 4
    with ThreadPoolExecutor(len(names)) as pool:
        assert list(pool.map(lambda name: answer(server, model=name), names)) == [
            expected[name] for name in names
        ]


def test_a_name_picks_a_listed_model_and_never_a_path_or_a_download(programs, folder, hub, tiny_model):
    other = programs.folder / "other" / "dense.gguf"
    other.parent.mkdir()
    shutil.copy(folder / "mixture.gguf", other)
    flags = ("--model", folder / "dense.gguf", "--models", f"{other}, {NAME}", *SETTINGS)
    server = programs.serve(*flags, env=hub.env)
    assert statuses(server) == {"dense": "loaded", "dense-2": "unloaded", NAME: "unloaded"}
    assert call(server, "POST", "/api/show", {"model": NAME}).status == 200
    for name in (str(tiny_model), str(folder / "mixture.gguf"), "owner/renamed", "../mixture", ""):
        assert chat(server, model=name).json["model"] == "dense"
    assert not hub.tokens, "the hub has not been asked"
    for name in (NAME, "TINY", "tiny:latest", "tiny.gguf"):
        assert chat(server, model=name).json["model"] == NAME
    assert (
        chat(server, model="dense-2").json["model"]
        == call(server, "GET", "/v1/models/dense-2").json["id"]
        == "dense-2"
    )
    assert [model["name"] for model in call(server, "GET", "/api/ps").json["models"]] == list(
        statuses(server)
    )


def test_a_model_that_fails_to_load_fails_only_its_own_requests(programs, folder, expected):
    broken, absent, spoilt = (programs.folder / f"{name}.gguf" for name in ("broken", "absent", "spoilt"))
    broken.write_bytes((folder / "mixture.gguf").read_bytes()[:5000])
    shutil.copy(folder / "recurrent.gguf", spoilt)
    flags = ("--models", broken, absent, spoilt, "--local-workers", 1)
    server = programs.serve("--model", folder / "dense.gguf", *SETTINGS, *flags)
    call(server, "POST", "/tokenize", {"model": "spoilt", "content": "opens it"})
    os.truncate(spoilt, 5000)
    prompt_tokens = chat(server).json["usage"]["prompt_tokens"]
    assert chat(server, model=7).error["param"] == "model"
    for name in ("broken", "absent", "spoilt"):
        refusal = chat(server, model=name)
        assert (refusal.status, f"{name}.gguf" in refusal.error["message"]) == (503, True), refusal.body
        assert (server.health(), statuses(server)[name]) == (200, "failed")
        assert chat(server).json["timings"]["cache_n"] == prompt_tokens - 1
    assert answer(server) == expected["dense"]
    shutil.copy(folder / "mixture.gguf", broken)
    shutil.copy(folder / "recurrent.gguf", spoilt)
    assert answer(server, model="broken") == expected["mixture"]
    assert answer(server, model="spoilt") == expected["recurrent"]


@pytest.fixture
def memory(lan, tmp_path) -> Path:
    """What `root` takes for /proc/meminfo. Mounting needs the same right as `lan`."""
    path = tmp_path / "meminfo"
    path.write_text("MemAvailable: 9000000 kB\n")
    return path


@pytest.fixture
def root(memory, tmp_path):
    with Programs(
        tmp_path / "root",
        emulator=seeing({"/proc/meminfo": memory, "/proc/sys/kernel/random/boot_id": memory}),
    ) as started:
        yield started


def test_the_model_that_was_used_longest_ago_gives_way(root, memory, random_model):
    model = random_model(Shape("llama", 256, 1024, 2, 4, 2, 64, 512), "f32")  # 8.4 MB of matrices
    huge = random_model(replace(SHAPES["tiny"], ffn=16384), "f32")
    first, *others = (shutil.copy(model, root.folder / f"{name}.gguf") for name in "abc")
    server = root.serve("--model", first, "--models", *others, huge, *SETTINGS, "--prefix-cache-size", "off")
    for name in "bc":
        chat(server, model=name)
    memory.write_text("MemAvailable: 98500 kB\n")  # a node works in 100 MB, so one idle model can stay
    assert chat(server, model="b").status == 200
    wait_until(lambda: statuses(server)["a"] == "unloaded", "the first model to give way", NOTICE)
    assert (statuses(server)["b"], statuses(server)["c"]) == ("loaded", "loaded")
    assert "does not fit in memory" in chat(server, model="random").error["message"]
    assert chat(server, model="a").status == 200
    memory.write_text("MemAvailable: 50000 kB\n")
    assert "does not fit in memory" in chat(server, model="b").error["message"], "also of one that has run"


def test_other_models_go_on_while_the_nodes_cannot_hold_the_default(
    root, memory, programs, folder, expected, random_model
):
    worker = programs.worker()
    large = random_model(replace(SHAPES["tiny"], ffn=16384), "f32")
    encoder = write_embedding_model(programs.folder / "bert.gguf")
    memory.write_text("MemAvailable: 105000 kB\n")
    flags = ("--models", folder, encoder, "--worker-wait", 0.2, "--workers", worker.address)
    server = root.serve("--model", large, *SETTINGS, *flags)
    before = answer(server)
    worker.kill()
    wait_until(lambda: server.health() == 503, "the loss to be noticed", NOTICE)
    assert worker.address in chat(server).error["message"]
    assert call(server, "POST", "/v1/embeddings", {"input": "a"}).status == 200
    assert answer(server, model="mixture") == expected["mixture"]
    assert worker.address in chat(server).error["message"]
    programs.worker(port=worker.port)
    server.wait_ready(NOTICE)
    assert answer(server) == before


def test_the_default_comes_back_while_embeddings_keep_the_queue_busy(root, memory, programs, random_model):
    worker = programs.worker()
    large = random_model(replace(SHAPES["tiny"], ffn=16384), "f32")
    encoder = write_embedding_model(programs.folder / "bert.gguf")
    memory.write_text("MemAvailable: 105000 kB\n")
    flags = ("--models", encoder, "--worker-wait", 1, "--workers", worker.address)
    server = root.serve("--model", large, *SETTINGS, *flags)
    worker.kill()
    wait_until(lambda: server.health() == 503, "the loss to be noticed", NOTICE)
    is_over = threading.Event()

    def index() -> None:
        while not is_over.is_set():
            assert call(server, "POST", "/v1/embeddings", {"input": ["a b c " * 7] * 500}).status == 200

    with ThreadPoolExecutor(6) as pool:
        indexers = [pool.submit(index) for _ in range(6)]
        try:
            wait_until(lambda: statuses(server) == {"random": "failed", "bert": "loaded"}, "a vector", NOTICE)
            programs.worker(port=worker.port)
            server.wait_ready(NOTICE)
        finally:
            is_over.set()
    assert [indexer.result() for indexer in indexers] == [None] * 6


def test_a_context_grows_with_the_nodes_also_while_its_model_is_idle(root, memory, programs, folder):
    port = free_port()
    memory.write_text("MemAvailable: 101000 kB\n")
    flags = ("--models", folder / "mixture.gguf", "--worker-wait", 0, "--workers", f"127.0.0.1:{port}")
    server = root.serve("--model", folder / "dense.gguf", "--nthreads", 1, *flags)
    alone = call(server, "GET", "/v1/models/dense").json["context_length"]
    assert chat(server, "x" * alone).error["code"] == "context_length_exceeded"
    assert chat(server, model="mixture").status == 200
    wait_for_workers(server, programs.worker(port=port).address)
    assert chat(server, "x" * alone).status == 200
