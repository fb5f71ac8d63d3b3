"""Files that a release wrote or shipped are still used: settings, keys, the caches, shares and history."""

import shutil
from pathlib import Path

import pytest

from support.api_client import call
from support.scripted_api import ScriptedApi
from support.terminal import UP

from . import shards_v1
from .recorded import each_case, each_release, load
from .stored_cases import (
    COMMIT,
    DOWNLOADS,
    TYPED,
    WORTH_MEASURING,
    StaticHub,
    chatting,
    load_onto_worker,
    model_flags,
    perplexity,
    planned_shares,
    weights_file,
)


@pytest.fixture
def cache(programs, release) -> Path:
    """The default cache folder, with the release's downloads and chat history."""
    return shutil.copytree(release / "cache", programs.home / ".cache/bramble")


@each_release
@pytest.mark.parametrize("on_windows", [False, True], ids=["as written", "with a BOM and CRLF"])
def test_the_settings_and_key_files(programs, release, cache, on_windows):
    for file in (release / "settings").iterdir():
        text = file.read_text()
        (programs.folder / file.name).write_text(
            "\ufeff" + text.replace("\n", "\r\n") if on_windows else text
        )
    key = (release / "settings/cluster.key").read_text().strip()
    # A small model stands in for the one that root.toml names.
    shutil.copytree(
        cache / "models/v1/samples/dense", cache / "models/v1/HuggingFaceTB/SmolLM2-360M-Instruct"
    )
    worker = programs.worker(
        "--config", "worker.toml", "--host", "127.0.0.1", "--cluster-key-file", "cluster.key"
    )
    root = ("--config", "root.toml", "--nthreads", 1, "--workers", worker.address, "--cluster-key", key)
    quantized = perplexity(programs, *model_flags("samples/dense"))
    assert perplexity(programs, *root) == quantized != perplexity(programs, *root, "--quantize", "none")

    server = programs.serve(*root, "--api-key-file", "cluster.key", env={"HF_HUB_OFFLINE": 1})
    (model,) = call(server, "GET", "/v1/models", headers={"Authorization": f"Bearer {key}"}).json["data"]
    assert model["id"] == "HuggingFaceTB/SmolLM2-360M-Instruct"
    assert call(server, "GET", "/v1/models").status == 401


def recorded_perplexity(release, name: str):
    """The first release held a mixture's router in floats."""
    return pytest.approx(load(release / "downloads.json")[name], rel=5e-3 if "mixture" in name else 1e-3)


@each_release
@pytest.mark.parametrize("name", DOWNLOADS)
def test_the_download_cache(programs, release, cache, tmp_path, name):
    repository = name.partition(":")[0]
    shutil.copytree(weights_file(cache, name).parent, tmp_path / repository)
    with StaticHub(tmp_path) as hub:
        found = perplexity(programs, *model_flags(name), env=hub.env)
        assert found == recorded_perplexity(release, name)
        assert hub.authorizations == []

        # `pull` asks the hub for news, but has no need to download.
        path = Path(programs.run("pull", name, env=hub.env).stdout.strip())
        assert path.is_relative_to(cache / "models/v1" / repository / "snapshots" / COMMIT)
        assert hub.authorizations and hub.downloads == []

        programs.run("pull", "--model", name, "--cache-dir", tmp_path / "empty", env=hub.env)
        assert hub.downloads


def keep_shards(release: Path, cache: Path, name: str, folder: Path, spoilt: bool = False) -> dict:
    """Puts the release's shard cache of a model in a worker's cache folder, and returns its record."""
    sample, model = load(release / "shards.json")[name], weights_file(cache, name)
    tensors = shards_v1.tensors_of(model)
    old_name, new_name = (
        shards_v1.name_of(tensors, stamp) for stamp in (sample["stamp"], shards_v1.stamp_of(model))
    )
    data = (release / "shards/v1" / old_name).read_bytes()
    (folder / "shards/v1").mkdir(parents=True, exist_ok=True)
    (folder / "shards/v1" / new_name).write_bytes(shards_v1.rekey(data, tensors, old_name, new_name, spoilt))
    return sample


@each_release
@pytest.mark.parametrize("name", DOWNLOADS)
def test_a_shard_cache_with_wrong_rows_under_valid_checksums_heals(programs, release, cache, tmp_path, name):
    alone = perplexity(programs, *model_flags(name))
    for _ in ("the root reads the strips", "it remembers their checksums"):
        sample = keep_shards(release, cache, name, tmp_path, spoilt=True)
        sent, found = load_onto_worker(programs, name, tmp_path)
        assert found == alone
        assert 0 < sent < sample["bytes_sent"] / 2
        assert load_onto_worker(programs, name, tmp_path) == (0, alone)


@each_release
@pytest.mark.parametrize("name", DOWNLOADS)
def test_the_shard_cache(programs, release, cache, tmp_path, name):
    sample = keep_shards(release, cache, name, tmp_path / "kept")
    alone = perplexity(programs, *model_flags(name))
    assert load_onto_worker(programs, name, tmp_path / "kept") == (0, alone)
    sent, _ = load_onto_worker(programs, name, tmp_path / "empty")
    assert sent == pytest.approx(sample["bytes_sent"], rel=0.1)


@each_case("shares.json")
def test_the_remembered_shares(programs, random_model, tmp_path, name, recorded):
    """The nodes measure as equal. Unequal shares in the sample's place and form show that it is read."""
    model, file = random_model(WORTH_MEASURING[name], "f16"), tmp_path / recorded["path"]
    file.parent.mkdir(parents=True)
    root, worker = recorded["text"].split()
    file.write_text(recorded["text"].replace(f" {worker}", f" {int(root) * 7 // 8}"))
    assert planned_shares(programs, model, tmp_path) == pytest.approx([8 / 15, 7 / 15], abs=1e-3)


@each_release
def test_the_chat_history(programs, release, cache):
    history = cache / "chat-history.jsonl"
    with ScriptedApi() as api:
        for age, text in enumerate(reversed(TYPED.values()), 1):
            shutil.copy(release / "cache" / history.name, history)
            with chatting(programs, "--url", api.url) as terminal:
                terminal.enter(UP * age)
            assert api.said() == [text]

        before = history.read_bytes()
        (programs.folder / "own.toml").write_text("no-history = true")
        for flags, env in (
            (["--no-history"], {}),
            ([], {"BRAMBLE_NO_HISTORY": 1}),
            (["--config", "own.toml"], {}),
        ):
            with chatting(programs, "--url", api.url, *flags, env=env) as terminal:
                terminal.enter(UP + "new")
            assert (api.said(), history.read_bytes()) == (["new"], before)
