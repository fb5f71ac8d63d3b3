"""`bramble list` names every stored model as --model takes it, with its size and whether it will run."""

import json
import math
import os
import re
from dataclasses import replace

import gguf
import numpy as np
import pytest

from support.embedding_models import write_embedding_model, write_reranker
from support.hub import NAME, failure, pull
from support.ollama import link_manifest, list_of, manifest_of, write_blob, write_ollama
from support.random_model import add_gguf_metadata, add_usual_gguf_vocabulary
from support.shapes import SHAPES, tensors
from support.stored_models import (
    cache_of,
    disk_bytes,
    fill_hugging_face_cache,
    listed,
    repository_of,
    run,
    shown_size,
    start_stalled_pull,
    statuses,
    store_download,
    store_of,
    tree,
)

RUN = ("inference", "--nthreads", 1, "--max-tokens", 1, "--prompt", "hi")


def rows(programs) -> dict[str, list[str]]:
    header, *lines = (re.split(r"  +", line) for line in run(programs, "list").stdout.splitlines())
    assert header == ["NAME", "SIZE", "RM FREES", "KIND", "RUNS"]
    return {name: cells for name, *cells in lines}


def replaced(model, old: bytes, new: bytes) -> bytes:
    assert len(old) == len(new) and old in model.read_bytes()
    return model.read_bytes().replace(old, new, 1)


def test_with_no_models_it_says_how_to_get_one_and_makes_no_folder(programs):
    assert listed(programs) == {} and rows(programs) == {}
    assert "bramble pull" in run(programs, "list").stderr
    assert tree(programs.home) == {}


def test_every_ref_has_a_name_that_runs_offline(programs, hub, tiny_model):
    sizes = {NAME: sum(map(len, hub.files.values()))}
    pull(programs, hub)
    weights = tiny_model.read_bytes()
    hub.files |= {"tiny-Q4_0.gguf": weights, "a b/é#@.gguf": weights + bytes(64)}
    pull(programs, hub, f"{NAME}:q4_0")
    pull(programs, hub, f"https://huggingface.co/{NAME}/resolve/main/a%20b/é%23@.gguf?download=true")
    hub.branch, hub.commit = "refs/pr/7", "b" * 40
    pull(programs, hub, f"https://huggingface.co/{NAME}/tree/refs/pr/7/a%20b")
    pull(programs, hub, f"hf.co/{NAME}:Q4_0/tree/{hub.commit}")
    sizes |= {
        f"{NAME}:Q4_0": len(weights),
        f"hf.co/{NAME}:Q4_0/tree/{hub.commit}": len(weights),
        f"hf.co/{NAME}/blob/main/a%20b/%C3%A9%23%40.gguf": len(weights) + 64,
        f"hf.co/{NAME}/tree/refs%2Fpr%2F7/a%20b": len(weights) + 64,
        "hf.co/owner/like-a-file.gguf": len(weights),
    }
    store_download(programs, "owner/like-a-file.gguf", tiny_model)

    before, hub.refusals = tree(programs.home), [(500,)]
    models = listed(programs, **hub.env)
    assert hub.refusals and tree(programs.home) == before
    assert {name: model["size_bytes"] for name, model in models.items()} == sizes
    for name, model in models.items():
        assert (model["kind"], model["status"], model["error"]) == ("chat", "ready", None)
        run(programs, *RUN, "--model", name, HF_HUB_OFFLINE=1)


def test_the_table_has_the_size_and_the_kind(programs, tiny_model, tmp_path):
    models = {
        "chat": tiny_model,
        "embedding": write_embedding_model(tmp_path / "embedding"),
        "reranker": write_reranker(tmp_path / "reranker.gguf"),
    }
    sizes = {kind: disk_bytes(store_download(programs, f"a/{kind}", path)) for kind, path in models.items()}
    assert rows(programs) == {
        f"a/{kind}": [shown_size(size), shown_size(size), kind, "yes"] for kind, size in sizes.items()
    }


def test_each_bad_entry_has_its_reason_and_hides_no_other(programs, tiny_model, random_model):
    def store(name, content=None):
        file = store_download(programs, f"a/{name}", tiny_model) / tiny_model.name
        file.write_bytes(content or file.read_bytes())
        return file

    store("architecture", replaced(tiny_model, b"llama", b"mamba"))
    store("cut", tiny_model.read_bytes()[:-100])
    store("missing").unlink()
    store("tokenizer", replaced(tiny_model, b"llama-bpe", b"other-bpe"))
    store("ref").unlink()
    (repository_of(programs, "a/ref") / "refs/default").write_bytes(b"\xff\0")
    store("sound")
    (repository_of(programs, "a/sound") / "refs/default.0123abcd.partial").write_text("")
    (repository_of(programs, "a") / "notes.txt").write_text("not a repository")
    store_download(programs, "a/dllama", random_model(form="m"))
    (store_download(programs, "a/pipe", tiny_model) / tiny_model.name).unlink()
    os.mkfifo(repository_of(programs, "a/pipe") / "snapshots" / ("c" * 40) / tiny_model.name)

    expected = {
        "a/architecture": ("unsupported", "no: the architecture 'mamba' is not supported"),
        "a/cut": ("damaged", "no: damaged (the file is cut short)"),
        "a/dllama": ("needs_tokenizer", "with --tokenizer"),
        "a/missing": ("damaged", "no: damaged (the file 'random.gguf' is missing)"),
        "a/pipe": ("damaged", "no: damaged (the file 'random.gguf' is missing)"),
        "a/ref": ("damaged", "no: damaged (this is not a list of its files)"),
        "a/sound": ("ready", "yes"),
        "a/tokenizer": ("unsupported", 'no: the pre-tokenizer "other-bpe" is not supported'),
    }
    table = rows(programs)
    assert {name: (status, table[name][-1]) for name, status in statuses(programs).items()} == expected
    assert "download or copy it again" in listed(programs)["a/cut"]["error"]


def test_one_name_goes_from_a_tokenizer_through_an_unfinished_download_to_a_model(programs, hub):
    def check(status):
        ((name, model),) = listed(programs).items()
        size = disk_bytes(repository_of(programs) / "snapshots")
        assert (name, model["status"]) == (NAME, status)
        assert model["size_bytes"] == model["freeable_bytes"] == size

    programs.run("tokenize", "--model", NAME, env=hub.env)
    check("tokenizer_only")
    start_stalled_pull(programs, hub, NAME, "model.safetensors").kill()
    check("unfinished")
    pull(programs, hub)
    check("ready")


def test_a_download_that_was_refused_is_not_called_unfinished(programs, hub):
    config = json.loads(hub.files["config.json"]) | {"model_type": "mamba"}
    hub.files["config.json"] = json.dumps(config).encode()
    failure(programs, hub)
    assert statuses(programs) == {NAME: "unsupported"}


def test_links_into_the_hugging_face_cache_free_nothing(programs, hub):
    shared = fill_hugging_face_cache(programs, hub)
    (shared / "blobs" / hub.etag("config.json")).unlink()
    pull(programs, hub)
    model = listed(programs)[NAME]
    assert model["size_bytes"] == sum(map(len, hub.files.values()))
    assert model["freeable_bytes"] == len(hub.files["config.json"])


def test_weights_beyond_the_memory_need_workers(programs, tiny_model):
    """The file is sparse, so it takes no room, and reading its weights would take many minutes."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    shape = replace(SHAPES["tiny"], width=16384, ffn=65536, layers=memory // (3 * 16384 * 65536 * 4) + 1)
    path = store_download(programs, "a/huge", tiny_model) / tiny_model.name
    out, size = gguf.GGUFWriter(path, "llama"), 0
    add_gguf_metadata(out, shape)
    add_usual_gguf_vocabulary(out, shape)
    for tensor in tensors(shape, "f32"):
        out.add_tensor_info(tensor.name, tensor.dims, np.dtype(np.float32), 4 * math.prod(tensor.dims))
        size += 4 * math.prod(tensor.dims)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_ti_data_to_file()
    out.close()
    os.truncate(path, path.stat().st_size + size + 4096)

    model = listed(programs)["a/huge"]
    assert model["status"] == "needs_workers" and model["weight_bytes"] == pytest.approx(size, rel=0.02)
    assert rows(programs)["a/huge"][-1].startswith("with workers or --quantize: its weights take")
    path.unlink()


def test_ollamas_models_old_and_new(programs, tiny_model):
    store, weights = store_of(programs), tiny_model.read_bytes()
    tiny = manifest_of(store, ("model", weights), ("template", b"12345"))
    link_manifest(store, "library/new/1b", tiny | {"config": {"digest": write_blob(store, b"{}")}})
    link_manifest(store, "me/own/latest", tiny, host="pi%3A5000")
    runners = list_of(llamacpp=write_blob(store, tiny), ggml=tiny, mlx="sha256:" + "0" * 64)
    link_manifest(store, "me/runners/latest", runners)
    write_ollama(store, "library/old/latest", {"model": weights}, host="registry.ollama.ai")
    write_ollama(store, "library/new/1b", {"model": b"older"}, host="registry.ollama.ai")
    write_ollama(store, "me/repo/Q4_0", {"model": weights}, host="hf.co")
    sound = {
        "ollama:new:1b": len(weights) + 7,
        "ollama:pi:5000/me/own:latest": len(weights) + 5,
        "ollama:me/runners:latest": len(weights) + 5,
        "ollama:old:latest": len(weights),
        "ollama:hf.co/me/repo:Q4_0": len(weights),
    }
    link_manifest(store, "library/cloud/latest", manifest_of(store))
    link_manifest(store, "library/dead/latest", manifest_of(store, ("model", b"1"))).resolve().unlink()
    link_manifest(store, "library/junk/latest", {"layers": 3})

    before, models = tree(store), listed(programs)
    assert tree(store) == before
    for name, size in sound.items():
        model = models.pop(name)
        assert (model["status"], model["size_bytes"], model["freeable_bytes"]) == ("ready", size, None)
        run(programs, *RUN, "--model", name)
    assert {name: model["status"] for name, model in models.items()} == {
        "ollama:cloud:latest": "unsupported",
        "ollama:dead:latest": "damaged",
        "ollama:junk:latest": "damaged",
    }


def test_names_and_errors_cannot_steer_a_terminal_or_forge_a_row(programs, tiny_model):
    weights = replaced(tiny_model, b"llama-bpe", b"\x1b[2J\n\xc2\x9b\xff!")
    write_ollama(store_of(programs), "library/a/latest", {"model": weights})
    write_ollama(store_of(programs), "library/b\x1b[2J\nforged/latest", {"model": weights})
    table = run(programs, "list").stdout_bytes.decode()
    assert len(table.splitlines()) == 3 and table.count("␛[2J") >= 2
    assert table.replace("\n", "").isprintable()
    assert "ollama:registry.example/library/b\x1b[2J\nforged:latest" in listed(programs)


def test_closed_folders_are_named_with_the_remedy_and_hide_nothing_else(unprivileged, tiny_model):
    for name in ("a/closed", "a/open"):
        store_download(unprivileged, name, tiny_model)
    write_ollama(store_of(unprivileged), "library/tiny/latest", {"model": tiny_model.read_bytes()})
    closed = (cache_of(unprivileged) / "models/v1/a/closed", store_of(unprivileged).parent)
    for folder in closed:
        folder.chmod(0)
    table, answer = run(unprivileged, "list"), json.loads(run(unprivileged, "list", "--json").stdout)
    for folder in closed:
        folder.chmod(0o755)
    assert [model["name"] for model in answer["models"]] == ["a/open"]
    of_cache, of_store = answer["errors"]
    assert of_cache.startswith(str(closed[0])) and f"`sudo chmod a+rX {closed[1]}`" in of_store
    assert table.stderr.splitlines() == answer["errors"]
