"""A model's files change, or cannot be read, under a running server. No reply is a mix, and it never ends."""

import os
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np
import pytest

from support import random_model as writing
from support.api_client import call, chat
from support.cluster_client import Stream, answer, wait_for_workers
from support.programs import Programs, free_port, wait_until
from support.references import FAMILY_CASES
from support.shapes import SHAPES, tensors

LONG = 1000  # tokens: far more than are generated before a test can interrupt
TINY = SHAPES["tiny"]
FORMS = ("gguf", "split", "safetensors", "per-layer embeddings")
# Fails as many reads of a GGUF as the file $FAILURES has bytes.
FAILING_READS = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int file, void* out, size_t count, off_t offset) {
  char link[64], path[4096] = "";
  struct stat left;
  sprintf(link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".gguf") &&
      stat(getenv("FAILURES"), &left) == 0 && truncate(getenv("FAILURES"), left.st_size - 1) == 0) {
    errno = EIO;
    return -1;
  }
  return syscall(SYS_pread64, file, out, count, offset);
}
"""


def write(folder: Path, form: str) -> Path:
    """In F32. Returns what --model names."""
    folder.mkdir()
    if form == "safetensors":
        return writing.write_hf(folder, TINY, "f32", shards=2)
    if form != "split":
        shape = TINY if form == "gguf" else replace(FAMILY_CASES["gemma4_e2b"], context=2048)
        return writing.write_model(folder / "model.gguf", shape, "f32")
    out = gguf.GGUFWriter(folder / "model.gguf", "llama", split_max_tensors=12)
    writing.add_gguf_metadata(out, TINY)
    writing.add_usual_gguf_vocabulary(out, TINY)
    writing.finish_gguf(out, list(tensors(TINY, "f32")))
    return min(folder.iterdir())


def weight_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.suffix != ".json")


def retrain(file: Path) -> None:
    if file.suffix == ".gguf":
        arrays = [one.data for one in gguf.GGUFReader(file, "r+").tensors if one.data.ndim > 1]
    else:
        arrays = [np.memmap(file, np.float32, offset=8 + int(np.fromfile(file, np.uint64, 1)[0]))]
    for values in arrays:
        values *= np.random.default_rng(1).uniform(0.2, 1.8, values.shape)
        values.flush()


class Version(NamedTuple):
    folder: Path
    model: Path  # within the folder
    reply: list[dict]
    long_reply: list[dict]


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """versions(form) gives an old and a new model of one shape."""
    made = {}

    def make(form: str) -> list[Version]:
        if form not in made:
            base = tmp_path_factory.mktemp("versions")
            model = write(base / "old", form).relative_to(base / "old")
            for file in weight_files(shutil.copytree(base / "old", base / "new")):
                retrain(file)
            with Programs(base) as programs:
                made[form] = []
                for folder in (base / "old", base / "new"):
                    server = programs.serve("--model", folder / model, "--nthreads", 1)
                    long_reply = answer(server, LONG) if form == "gguf" else []
                    made[form].append(Version(folder, model, reply(server), long_reply))
            assert made[form][0].reply != made[form][1].reply
        return made[form]

    return make


def reply(server) -> list[dict]:
    return answer(server, logprobs=True)


class Served:
    """A server on a copy of the old model."""

    def __init__(self, programs, versions, form="gguf", *flags, **options):
        self.old, self.new = versions(form)
        self.folder = shutil.copytree(self.old.folder, programs.folder / "served")
        self.files = weight_files(self.folder)
        flags += ("--model", self.folder / self.old.model, "--nthreads", 1, "--worker-wait", 0.1)
        self.server = programs.serve(*flags, **options)

    def copy(self, version: Version, files: list[Path] | None = None) -> None:
        for file in files or self.files:
            shutil.copyfile(version.folder / file.name, file)

    def rename(self, version: Version, file: Path) -> None:
        os.replace(shutil.copyfile(version.folder / file.name, file.with_name("incoming")), file)

    def expect_refusal(self, cause: str) -> None:
        def is_named() -> bool:
            health = call(self.server, "GET", "/health")
            return health.status == 503 and cause in health.error["message"]

        assert chat(self.server, "Something new").status == 503
        wait_until(is_named, f"/health to say {cause!r}")
        assert cause in chat(self.server).error["message"]

    def expect(self, version: Version) -> None:
        self.server.wait_ready()
        assert reply(self.server) == version.reply


def with_worker(programs, versions, form="gguf"):
    worker = programs.worker()
    return Served(programs, versions, form, "--workers", worker.address), worker


@pytest.mark.parametrize("form", FORMS)
def test_other_weights_copied_over_the_model_are_served_unmixed(programs, versions, form):
    served, _ = with_worker(programs, versions, form)
    served.expect(served.old)  # and so its prompt is in the prefix cache
    served.copy(served.new)
    # It is 503 only on a machine so busy that the new files take long to be ready.
    first = Stream(served.server, logprobs=True).finish() if served.server.health() == 200 else None
    assert first is None or first.error or first.choices == served.new.reply
    served.expect(served.new)


def test_a_reply_that_has_begun_is_not_continued_by_other_weights(programs, versions):
    served = Served(programs, versions)
    stream = Stream(served.server, LONG).read(5)
    served.server.send_signal(signal.SIGSTOP)
    served.copy(served.new)
    served.server.send_signal(signal.SIGCONT)
    choices = stream.finish().choices
    assert choices == served.old.long_reply[: len(choices)]
    assert "the model's files" in stream.error
    served.expect(served.new)


def test_a_file_is_not_taken_while_its_writer_pauses(programs, versions):
    served = Served(programs, versions)
    data = (served.new.folder / served.new.model).read_bytes()
    with served.files[0].open("r+b", buffering=0) as file:
        file.write(data[: len(data) // 2])
        served.expect_refusal("the file was changed while it was in use")
        file.write(data[len(data) // 2 :])
    served.expect(served.new)


def test_a_model_with_only_some_new_files_is_not_served(programs, versions):
    served = Served(programs, versions, "split")
    served.copy(served.new, served.files[:1])
    served.expect_refusal("only some of the model's files have new weights")
    served.copy(served.new, served.files[1:])
    served.expect(served.new)


def test_a_model_of_another_shape_is_refused_until_the_old_one_is_back(programs, versions, random_model):
    served = Served(programs, versions)
    shutil.copyfile(random_model(replace(TINY, layers=3), "f16"), served.files[0])
    served.expect_refusal("has another shape")
    served.copy(served.old)
    served.expect(served.old)


@pytest.mark.parametrize("change", ["touch", "rewrite", "rename", "delete"])
def test_the_open_bytes_go_on_being_served_after_a_worker_dies(programs, versions, change):
    served, worker = with_worker(programs, versions)
    (file,) = served.files
    {
        "touch": file.touch,
        "rewrite": lambda: served.copy(served.old),
        "rename": lambda: served.rename(served.new, file),
        "delete": file.unlink,
    }[change]()
    worker.kill()
    wait_for_workers(served.server)
    served.expect(served.old)
    wait_for_workers(served.server, programs.worker("--shard-cache-size", "off", port=worker.port).address)
    served.expect(served.old)


@pytest.mark.parametrize("form, mended_by", [("gguf", "copy"), ("gguf", "rename"), ("safetensors", "rename")])
def test_a_truncated_model_is_refused_until_it_is_whole(programs, versions, form, mended_by):
    served, _ = with_worker(programs, versions, form)
    os.truncate(file := served.files[0], 1000)
    served.expect_refusal(f"{file.name}: the file became shorter")
    served.copy(served.old) if mended_by == "copy" else served.rename(served.old, file)
    served.expect(served.old)


def test_a_model_that_changes_before_its_first_load_is_served_as_it_is_then(programs, versions):
    port = free_port()
    old, new = versions("gguf")
    file = shutil.copyfile(old.folder / old.model, programs.folder / "model.gguf")
    flags = ("--model", file, "--workers", f"127.0.0.1:{port}", "--worker-wait", 600)
    server = programs.serve(*flags, ready=False)
    server.wait_for_output("waiting for the workers")
    shutil.copyfile(new.folder / new.model, file)
    programs.worker(port=port)
    server.wait_ready()
    assert reply(server) == new.reply


def test_a_draft_model_that_changes_is_left_out_until_it_is_back(programs, versions):
    old, new = versions("gguf")
    draft = shutil.copyfile(old.folder / old.model, programs.folder / "draft.gguf")
    served = Served(programs, versions, "gguf", "--draft-model", draft, env={"BRAMBLE_FIXED_STEP_COSTS": 1})

    def accepted() -> int:
        served.expect(old)
        return chat(served.server, temperature=0, max_tokens=30).json["timings"].get("draft_n_accepted", 0)

    shutil.copyfile(new.folder / new.model, draft)
    without = accepted()
    assert "going on without the draft model" in served.server.stderr
    shutil.copyfile(old.folder / old.model, draft)
    wait_until(lambda: accepted() > without, "the draft model to be used again")


@pytest.mark.slow  # a sanitizer's library must be the first that is loaded
@pytest.mark.parametrize("failures", [1, 4, 10**6], ids=["once", "briefly", "for long"])
def test_reads_that_fail_never_end_the_server(programs, versions, tmp_path, failures):
    library, counter = tmp_path / "failing_reads.so", tmp_path / "failures"
    compile_command = ["c++", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(compile_command, input=FAILING_READS.encode(), check=True)
    served = Served(programs, versions, env={"LD_PRELOAD": library, "FAILURES": counter})
    counter.write_bytes(bytes(failures))
    if failures > 100:
        served.expect_refusal("cannot read it: Input/output error")
        counter.write_bytes(b"")
    served.expect(served.old)
    assert counter.stat().st_size == 0
