"""What a worker keeps on disk between starts. Whatever befalls that, the weights are right."""

import json
import os
import random
import shutil

import gguf
import pytest

from support.programs import Programs
from support.random_model import write_model
from support.shapes import Shape

BENCH = ("bench", "--json", "--prompt-tokens", 0, "--decode-tokens", 1, "--repetitions", 1)


class Rig:
    def __init__(self, programs, model):
        self.programs, self.model = programs, model
        self.folder = programs.home / ".cache/bramble/shards/v1"

    def start(self, *worker_flags, shares="1,1", model=None, workers=None):
        """Runs a new worker once. Returns the bytes of weights that it was sent."""
        model = ("--model", model or self.model)
        self.worker = (workers or self.programs).worker(*worker_flags)
        cluster = ("--workers", self.worker.address, "--shares", shares)
        report = json.loads(self.programs.run(*BENCH, *model, *cluster).stdout)
        # The worker still holds what it loaded, so this scores those weights.
        score = ("perplexity", "--json", "--prompt", "Any text will do here.", *model)
        assert self.programs.run(*score, *cluster).stdout == self.programs.run(*score).stdout
        self.worker.stop()
        return report["weight_bytes_sent"]

    def bytes_on_disk(self):
        return sum(file.stat().st_blocks * 512 for file in self.folder.glob("*"))


@pytest.fixture
def rig(programs, tiny_model):
    return Rig(programs, tiny_model)


def test_a_second_start_sends_nothing_and_a_new_plan_only_what_is_new(rig):
    half = rig.start()
    assert half > rig.model.stat().st_size * 0.4
    assert rig.start() == 0
    assert rig.start(shares="3,1") == 0
    assert rig.start(shares="1,3") == pytest.approx(half / 2, rel=0.02)


def test_heads_that_end_inside_a_strip(programs, tmp_path):
    rig = Rig(
        programs, write_model(tmp_path / "model.gguf", Shape("llama", 256, 256, 1, 8, 8, 20, 500), "q8_0")
    )
    for shares in ("3,5", "1,7", "5,3"):
        rig.start(shares=shares)
        assert rig.start(shares=shares) == 0


@pytest.mark.parametrize("damage", ["flipped", "cut", "shifted", "folder"])
def test_a_damaged_cache_is_mended_or_passed_over(rig, damage):
    half = rig.start()
    (file,) = rig.folder.iterdir()
    data = bytearray(file.read_bytes())
    for place in random.Random(1).sample(range(len(data)), 40):
        data[place] ^= 1
    file.write_bytes({"cut": data[: len(data) // 2], "shifted": data[8 + 32 * 144 :]}.get(damage, data))
    if damage == "folder":
        file.unlink()
        file.mkdir()
    assert 0 < rig.start() <= half
    assert rig.start() == (half if damage == "folder" else 0)


def test_a_model_changed_in_place_is_sent_again_even_with_its_old_time(rig, tmp_path):
    rig.model = shutil.copy(rig.model, tmp_path / "model.gguf")
    half, before = rig.start(), rig.model.stat()
    reader = gguf.GGUFReader(rig.model, "r+")
    next(tensor for tensor in reader.tensors if tensor.name == "output.weight").data[-200:, 2:18] ^= 0x55
    reader.data.flush()
    os.utime(rig.model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rig.start() == half


def test_the_size_limit_evicts_the_other_model_and_can_turn_the_cache_off(rig, random_model):
    half = rig.start("--shard-cache-size", "off")
    assert not rig.folder.exists()
    limit = ("--shard-cache-size", "0.8mb")
    rig.start(*limit, model=random_model("tiny-qwen2"))
    assert (rig.start(*limit), rig.start(*limit)) == (half, 0)
    assert len(list(rig.folder.iterdir())) == 1

    rig.start(*limit, shares="0,1")
    assert "the shard cache has room for" in rig.worker.stderr
    assert half < rig.bytes_on_disk() <= 800_000


def test_a_disk_that_refuses_writes_only_costs_the_cache(rig, tmp_path):
    limited = ("sh", "-c", 'trap "" XFSZ; ulimit -f 800; exec "$@"', "sh")
    with Programs(tmp_path, emulator=limited) as workers:
        half = rig.start(workers=workers)
        assert "cannot write to the shard cache" in rig.worker.stderr
        assert 0 < rig.start(workers=workers) < half
