"""`bramble rm` deletes the files of one download, and nothing else."""

import shutil

import pytest

from support.api_client import chat
from support.hub import NAME, pull
from support.ollama import write_ollama
from support.paths import ROOT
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

EMPTY_REPOSITORY = {"lock": b"", "refs": None, "snapshots": None}


@pytest.fixture
def quants(hub, random_model):
    """A hub with two GGUFs in one commit."""
    hub.files = {
        f"tiny-{kind}.gguf": random_model("tiny", kind.lower()).read_bytes() for kind in ("Q8_0", "F16")
    }
    return hub


def remove(programs, name: str, typed: str | None = None) -> int:
    """Returns the bytes that left the disk, which `list` must have foretold and `rm` must report."""
    snapshots = repository_of(programs) / "snapshots"
    foretold, before = listed(programs)[name]["freeable_bytes"], disk_bytes(snapshots)
    report = run(programs, "rm", typed or name).stdout
    freed = before - disk_bytes(snapshots)
    assert foretold == freed and report.startswith(f"deleted {name}, which freed {shown_size(freed)}\n")
    assert name not in listed(programs)
    return freed


def refusal(programs, *args, status: int = 1, **env) -> str:
    before = tree(programs.home)
    process = run(programs, "rm", *args, check=False, **env)
    assert process.returncode == status and tree(programs.home) == before
    return process.stderr


def test_a_model_goes_with_its_tokenizer_and_can_be_pulled_again(programs, hub):
    programs.run("tokenize", "--model", NAME, env=hub.env)
    pull(programs, hub)
    assert remove(programs, NAME, f"https://huggingface.co/{NAME}") == sum(map(len, hub.files.values()))
    assert tree(repository_of(programs)) == EMPTY_REPOSITORY
    assert tree(pull(programs, hub)) == hub.files


def test_only_that_quantisation_goes(programs, quants):
    pull(programs, quants, f"{NAME}:Q8_0")
    kept = pull(programs, quants, f"{NAME}:F16")
    assert remove(programs, f"{NAME}:Q8_0", f"{NAME}:q8_0") == len(quants.files["tiny-Q8_0.gguf"])
    assert tree(kept.parent) == {kept.name: quants.files[kept.name]}
    assert statuses(programs) == {f"{NAME}:F16": "ready"}


def test_a_file_with_several_names_goes_with_the_last(programs, quants):
    revision = f"hf.co/{NAME}:Q8_0/tree/v2"
    pull(programs, quants)
    pull(programs, quants, f"{NAME}:Q8_0")
    quants.branch, quants.commit = "v2", "b" * 40
    assert pull(programs, quants, revision).stat().st_nlink == 2
    assert remove(programs, NAME) == 0
    assert statuses(programs) == {f"{NAME}:Q8_0": "ready", revision: "ready"}
    assert remove(programs, f"{NAME}:Q8_0") == 0
    assert remove(programs, revision) == len(quants.files["tiny-Q8_0.gguf"])
    assert tree(repository_of(programs)) == EMPTY_REPOSITORY


def test_an_unfinished_download_goes_alone(programs, quants):
    pull(programs, quants, f"{NAME}:Q8_0")
    start_stalled_pull(programs, quants, f"{NAME}:F16", "tiny-F16.gguf").kill()
    assert statuses(programs) == {f"{NAME}:Q8_0": "ready", f"{NAME}:F16": "unfinished"}
    assert f"'{NAME}:F16' or '{NAME}:Q8_0'" in refusal(programs, NAME)
    assert remove(programs, f"{NAME}:F16") > 0
    assert statuses(programs) == {f"{NAME}:Q8_0": "ready"}


@pytest.mark.parametrize("typed", [NAME, f"hf.co/{NAME}/blob/main/tiny-F16.gguf"])
def test_an_unfinished_download_goes_by_the_name_that_began_it(programs, quants, typed):
    del quants.files["tiny-Q8_0.gguf"]
    start_stalled_pull(programs, quants, typed, "tiny-F16.gguf").kill()
    remove(programs, f"{NAME}:F16", typed)
    assert tree(repository_of(programs)) == EMPTY_REPOSITORY


def test_an_unfinished_update_goes_with_its_model(programs, hub):
    pull(programs, hub)
    hub.commit = "b" * 40
    hub.files["model.safetensors"] += b" "
    start_stalled_pull(programs, hub, NAME, "model.safetensors").kill()
    assert statuses(programs) == {NAME: "ready"}
    remove(programs, NAME)
    assert tree(repository_of(programs)) == EMPTY_REPOSITORY


def test_it_waits_for_a_download_and_spares_what_that_needs(programs, quants):
    kept = pull(programs, quants, f"{NAME}:Q8_0")
    download = start_stalled_pull(programs, quants, f"{NAME}:F16", "tiny-F16.gguf")
    removal = programs.start("rm", f"{NAME}:Q8_0")
    removal.wait_for_output("waiting for another process")
    assert kept.exists()
    quants.resume.set()
    assert (download.wait(), removal.wait()) == (0, 0)
    assert statuses(programs) == {f"{NAME}:F16": "ready"}


def test_the_hugging_face_cache_is_never_changed(programs, hub):
    shared = fill_hugging_face_cache(programs, hub)
    before = tree(shared)
    pull(programs, hub)
    report = run(programs, "rm", NAME).stdout
    assert f"freed 0.0 kB\n  {shown_size(disk_bytes(shared))} stay" in report
    assert tree(shared) == before and tree(repository_of(programs)) == EMPTY_REPOSITORY
    assert f"`hf cache rm model/{NAME}`" in report and f"`hf cache rm model/{NAME}`" in refusal(
        programs, NAME
    )


@pytest.mark.parametrize("typed", ["ollama:tiny", "tiny", "tiny:latest"])
def test_ollamas_store_is_never_changed(programs, typed):
    write_ollama(store_of(programs), "library/tiny/latest", {"model": b"1"}, host="registry.ollama.ai")
    assert f"`ollama rm {typed.removeprefix('ollama:')}`" in refusal(programs, typed)


def test_a_path_is_never_deleted(programs, hub):
    folder = pull(programs, hub)
    (programs.home / "model.gguf").write_text("mine")
    for path in (folder, folder / "config.json", "home/model.gguf", f"../{NAME}", "."):
        assert "is a path" in refusal(programs, path)


@pytest.mark.parametrize("part", ["..", ".", "refs", "snapshots", "snapshots/" + "c" * 40])
def test_no_link_is_followed(programs, tiny_model, part):
    store_download(programs, NAME, tiny_model)
    link, outside = (repository_of(programs) / part).resolve(), programs.home / "outside"
    link.rename(outside)
    link.symlink_to(outside)
    before, model = tree(outside), listed(programs)[NAME]
    assert (model["status"], model["size_bytes"], model["freeable_bytes"]) == (
        "ready",
        tiny_model.stat().st_size,
        0,
    )
    if part.startswith("snapshots/"):
        run(programs, "rm", NAME)
        assert tree(repository_of(programs)) == EMPTY_REPOSITORY
    else:
        assert f"{link}: this is a link to {outside}" in refusal(programs, NAME)
    assert tree(outside) == before


def test_a_damaged_ref_deletes_nothing_that_it_names_outside(programs, tiny_model):
    snapshot = store_download(programs, NAME, tiny_model)
    mine = programs.home / "mine.gguf"
    mine.write_text("mine")
    (repository_of(programs) / "refs/default").write_text(f"{snapshot.name}\n{'../' * 8}mine.gguf\n{mine}\n")
    assert (snapshot / ("../" * 8) / "mine.gguf").exists() and statuses(programs)[NAME] == "damaged"
    run(programs, "rm", *listed(programs))
    assert mine.exists() and tree(repository_of(programs)) == EMPTY_REPOSITORY


def test_an_unknown_name_gets_the_nearest(programs, hub):
    pull(programs, hub)
    assert f"did you mean '{NAME}'?" in refusal(programs, "owner/tniy")
    assert f"did you mean '{NAME}'?" in refusal(programs, f"{NAME}:Q4_0")
    assert "see 'bramble list'" in refusal(programs, "something/else")


def test_no_setting_chooses_what_is_deleted(programs, hub, tmp_path):
    pull(programs, hub)
    (tmp_path / "root.toml").write_text(f"model = '{NAME}'")
    assert "no model was given" in refusal(programs, status=2, BRAMBLE_MODEL=NAME)
    assert "no model was given" in refusal(programs, "--config", tmp_path / "root.toml", status=2)


def test_a_read_only_cache_is_refused(unprivileged, tiny_model):
    store_download(unprivileged, NAME, tiny_model)
    (repository_of(unprivileged) / "refs").chmod(0o555)
    assert "cannot delete from it" in refusal(unprivileged, NAME)


def test_a_server_goes_on_with_a_deleted_model(programs, hub):
    server = programs.serve("--model", NAME, "--nthreads", 1, env=hub.env)
    asked = {"max_tokens": 8, "temperature": 0, "cache_prompt": False}
    before = chat(server, **asked).json["choices"]
    remove(programs, NAME)
    assert chat(server, **asked).json["choices"] == before


def test_the_cache_of_a_release_lists_and_empties(programs):
    shutil.copytree(ROOT / "tests/e2e/release/samples/6d60577/cache", cache_of(programs))
    folders = {
        name: repository_of(programs, name.partition(":")[0])
        for name in ("samples/dense", "samples/mixture:Q4_0")
    }
    sizes = {name: disk_bytes(folder / "snapshots") for name, folder in folders.items()}
    assert {name: (model["status"], model["size_bytes"]) for name, model in listed(programs).items()} == {
        name: ("ready", size) for name, size in sizes.items()
    }
    assert run(programs, "rm", *folders).stdout.splitlines() == [
        f"deleted {name}, which freed {shown_size(size)}" for name, size in sizes.items()
    ]
    assert all(tree(folder) == EMPTY_REPOSITORY for folder in folders.values())
    assert (cache_of(programs) / "chat-history.jsonl").exists()
