"""The prefix cache outlives a change of nodes, and with a disk a restart. The reference is one cold node."""

import random
import shutil
import stat

import pytest

from support.api_client import call
from support.cluster_client import NOTICE, Stream, answer, cluster, wait_for_workers
from support.programs import free_port, wait_until
from support.random_model import write_family_gguf
from support.same_bits_models import MODELS

PROMPT = random.Random(1).choices(range(256), k=400)
CHUNKED = 384  # of its tokens, those in whole chunks
COMMON = ("--nthreads", 1, "--max-seq-len", 1024)
DISK = ("--prefix-cache-disk-size", "200mb")


def complete(server, prompt: list[int] = PROMPT, **fields) -> tuple[dict, int]:
    body = {"prompt": prompt, "max_tokens": 6, "seed": 1, "ignore_eos": True, "logprobs": 3, **fields}
    reply = call(server, "POST", "/v1/completions", body).json
    return reply["choices"][0]["logprobs"], reply["timings"]["cache_n"]


def files_of(programs) -> list:
    return sorted(programs.folder.glob("cache/prefixes/v1/*"), key=lambda path: int(path.name.split("-")[1]))


@pytest.fixture(scope="module", params=["llama-q4_0", "qwen35moe-mixed", "gemma4_e2b-q4_0", "lfm2moe-q4_0"])
def model(request, random_model, tmp_path_factory):
    shape, recipe = MODELS[request.param]
    if "qwen35" not in request.param:
        return random_model(shape, recipe)
    # With the draft head, whose state is saved too.
    return write_family_gguf(
        tmp_path_factory.mktemp("model") / "head.gguf", shape, shape.gguf(recipe, "nextn")
    )


@pytest.fixture(scope="module")
def cold(module_programs, model):
    return module_programs.serve("--model", model, *COMMON, "--speculate", "off")


@pytest.fixture
def serve(programs):
    def start(model, *flags):
        return programs.serve("--model", model, *COMMON, "--cache-dir", programs.folder / "cache", *flags)

    return start


@pytest.mark.parametrize("split", ["rows", "layers"])
def test_a_join_a_leave_and_a_loss_keep_the_prompt(programs, serve, model, cold, split):
    expected, _ = complete(cold, cache_prompt=False)
    port, first = free_port(), programs.worker()
    server = serve(
        model, "--split", split, "--worker-wait", 0, "--workers", first.address, f"127.0.0.1:{port}"
    )

    def check(*workers):
        wait_for_workers(server, *(worker.address for worker in workers))
        logprobs, cached = complete(server)
        assert (logprobs, cached >= CHUNKED) == (expected, True)

    assert complete(server) == (expected, 0)
    second = programs.worker(port=port)
    check(first, second)
    assert first.stop() == 0
    check(second)
    second.kill()
    check()
    assert not files_of(programs)


def test_a_reply_that_loses_a_worker_computes_only_what_was_not_saved(programs, serve, tiny_model):
    expected = answer(serve(tiny_model), 600, "x" * 300)
    worker = programs.worker()
    server = serve(tiny_model, "--worker-wait", 0.1, "--workers", worker.address)
    answer(server, 1, "x" * 300)
    wait_until(lambda: cluster(server)["saved_prefix_bytes"]["memory"] > 300 * 1024, "the copy", NOTICE)
    stream = Stream(server, 600, "x" * 300).read(2)
    worker.kill()
    assert stream.whole() == expected
    assert int(server.wait_for_output(r"(\d+) of them were saved")[1]) > 300


def test_a_restart_on_other_nodes_finds_the_prompt_on_the_disk(programs, serve, model, cold):
    server = serve(model, *DISK, "--local-workers", 2)
    complete(server)
    assert server.stop() == 0
    written = {path: path.stat().st_mtime_ns for path in files_of(programs)}
    assert {stat.S_IMODE(path.stat().st_mode) for path in written} == {0o600}

    server = serve(
        model, *DISK, "--local-workers", 1, "--split", "layers", "--max-seq-len", 777, "--batch-size", 50
    )
    logprobs, cached = complete(server, [*PROMPT, 1, 2, 3])
    assert logprobs == complete(cold, [*PROMPT, 1, 2, 3], cache_prompt=False)[0]
    assert cached >= CHUNKED
    assert server.stop() == 0
    assert {path: path.stat().st_mtime_ns for path in files_of(programs)} == written


def test_a_q8_cache_is_saved_and_shared_apart_from_an_f16_one(serve, model, cold):
    server = serve(model, *DISK, "--kv-type", "q8", "--local-workers", 1)
    expected, _ = complete(server)
    assert expected != complete(cold)[0]
    assert server.stop() == 0

    server = serve(model, *DISK, "--kv-type", "q8")
    logprobs, cached = complete(server)
    assert (logprobs, cached >= CHUNKED) == (expected, True)
    branch = [*PROMPT[:333], 1, 2, 3]
    assert complete(server, branch)[0] == complete(server, branch, cache_prompt=False)[0]
    assert server.stop() == 0
    assert complete(serve(model, *DISK))[1] == 0


def test_only_the_same_weights_and_salt_find_it(serve, random_model):
    model = random_model("tiny", "bf16", "hf")
    server = serve(model, *DISK)
    complete(server, cache_salt="a")
    assert server.stop() == 0
    assert complete(serve(model, *DISK, "--quantize", "q8_0"), cache_salt="a")[1] == 0
    assert complete(serve(model), cache_salt="a")[1] == 0
    server = serve(model, *DISK)
    assert complete(server, cache_salt="a", cache_prompt=False, prompt=PROMPT[:100])[1] == 0
    assert [complete(server, cache_salt=salt)[1] for salt in ("b", None, "a")] == [0, 0, CHUNKED]


def test_a_switch_of_models_keeps_both_prompts(serve, tiny_model, random_model, tmp_path):
    (other := tmp_path / "other.gguf").symlink_to(random_model("tiny-qwen2"))
    server = serve(tiny_model, *DISK, "--models", other, "--prefix-cache-size", "off")
    first = [complete(server, model=name) for name in ("any", "other")]
    for name, (expected, cold_start) in zip(("any", "other"), first, strict=True):
        logprobs, cached = complete(server, model=name)
        assert (logprobs, cold_start, cached >= CHUNKED) == (expected, 0, True)


@pytest.mark.parametrize("damage", ["flipped", "cut", "empty", "swapped", "gone"])
def test_a_damaged_entry_is_a_miss_and_is_written_again(programs, serve, tiny_model, damage):
    server = serve(tiny_model, *DISK)
    expected, _ = complete(server)
    assert server.stop() == 0
    files = files_of(programs)
    good = files[3].read_bytes()
    flipped = good[:5000] + bytes([good[5000] ^ 1]) + good[5001:]
    files[3].write_bytes(
        {"flipped": flipped, "cut": good[:-1], "swapped": files[2].read_bytes()}.get(damage, b"")
    )
    files[3].with_suffix(".0123abcd.partial").write_bytes(good[:100])

    server = serve(tiny_model, *DISK)
    if damage == "gone":
        files[3].unlink()
    assert complete(server) == (expected, 3 * 64)
    assert (files[3].name in server.stderr) == (damage != "gone")
    assert server.stop() == 0
    assert (files_of(programs), files[3].read_bytes()) == (files, good)


def test_a_folder_that_is_deleted_in_use_is_filled_again(programs, serve, tiny_model):
    server = serve(tiny_model, *DISK)
    complete(server)
    wait_until(lambda: len(list(programs.folder.glob("cache/prefixes/v1/*-384"))) == 1, "the files", NOTICE)
    shutil.rmtree(programs.folder / "cache/prefixes")
    assert server.stop() == 0
    assert complete(serve(tiny_model, *DISK))[1] == CHUNKED


def test_the_size_holds_and_the_latest_prompt_stays(programs, serve, tiny_model):
    """A position takes 1,024 bytes."""
    server = serve(tiny_model, "--prefix-cache-disk-size", "0.6mb")
    for first in range(4):
        complete(server, [first, *PROMPT])
    assert server.stop() == 0
    assert 500_000 < sum(path.stat().st_size for path in files_of(programs)) <= 600_000
    assert complete(serve(tiny_model, *DISK), [3, *PROMPT])[1] == CHUNKED


def test_a_folder_that_cannot_be_made_is_named(programs, tiny_model):
    refusal = programs.run(
        "serve", "--model", tiny_model, *DISK, "--cache-dir", tiny_model, "--port", 0, check=False
    )
    assert refusal.returncode == 1 and "cannot keep the prefix cache there" in refusal.stderr
