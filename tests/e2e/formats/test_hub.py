"""Downloads and their cache."""

from pathlib import Path

import pytest

from support.hub import NAME, failure, pull
from support.programs import free_port, wait_until
from support.random_model import write_hf
from support.shapes import SHAPES

WEIGHTS = "model.safetensors"


def opens(programs, hub, name=NAME, **env) -> bool:
    cache = programs.home / ".cache" / "bramble"
    return programs.tool("sources_describe", cache, name, env=hub.env | env, check=False).returncode == 0


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_pulled_model_starts_without_the_hub(programs, hub):
    assert "HF_HUB_OFFLINE" in failure(programs, hub, HF_HUB_OFFLINE=1)
    assert not hub.tokens
    hub.lists_files = False
    assert contents(pull(programs, hub)) == hub.files
    hub.tokens.clear()
    assert opens(programs, hub)
    assert not hub.tokens


def test_sharded_safetensors(programs, hub, tmp_path):
    hub.files = contents(write_hf(tmp_path, SHAPES["tiny"], "f16", shards=3))
    assert opens(programs, hub)
    assert hub.downloads == {path: [0] for path in hub.files}


def test_tokenize_fetches_no_weights(programs, hub):
    assert "256" in programs.run("tokenize", "--model", NAME, stdin="th", env=hub.env).stdout
    assert WEIGHTS not in hub.downloads
    assert opens(programs, hub)


def test_an_unsupported_model_is_refused_before_its_weights(programs, hub):
    hub.files["config.json"] = b'{"model_type": "gemma2"}'
    assert "'gemma2' is not supported" in failure(programs, hub)
    assert WEIGHTS not in hub.downloads


def test_a_quantisation_chooses_its_gguf_with_all_parts(programs, hub):
    parts = [f"Q8_0/tiny é-Q8_0-0000{part}-of-00002.gguf" for part in (1, 2)]
    others = ["tiny-Q4_K_M.gguf", "mmproj-Q8_0.gguf", "../outside-Q8_0.gguf"]
    hub.files = {path: path.encode() for path in parts + others}
    assert pull(programs, hub, f"{NAME}:q8_0").read_text() == parts[0]
    assert list(hub.downloads) == parts
    assert pull(programs, hub).name == "tiny-Q4_K_M.gguf"
    assert "'tiny-Q4_K_M.gguf'" in failure(programs, hub, f"{NAME}:Q2_K")


def test_a_gguf_is_found_without_a_listing(programs, hub, tiny_model):
    hub.files, hub.lists_files = {"tiny-q4_0.gguf": tiny_model.read_bytes()}, False
    assert opens(programs, hub, f"{NAME}:Q4_0")


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut"] * 7, list(range(0, 800_000, 100_000))),
        (["cut", "whole"], [0, 100_000]),
        (["cut", 503, 429], [0, 100_000, 100_000, 100_000]),
        (["damage"], [0, 0]),
    ],
)
def test_a_download_survives_faults(programs, hub, faults, starts):
    hub.faults[WEIGHTS] = list(faults)
    assert contents(pull(programs, hub)) == hub.files
    assert hub.downloads[WEIGHTS] == starts


@pytest.mark.parametrize(
    ("path", "faults", "words"),
    [
        (WEIGHTS, ["damage"] * 2, "checksum"),
        ("tokenizer.json", ["damage"] * 2, "checksum"),
        (WEIGHTS, ["long"], "sent more"),
        (WEIGHTS, ["cut", *[500] * 5], "HTTP 500"),
    ],
)
def test_a_failed_download_is_never_taken_for_whole(programs, hub, path, faults, words):
    hub.faults[path] = list(faults)
    assert words in failure(programs, hub)
    assert not list(programs.home.rglob(path))
    assert not opens(programs, hub, HF_HUB_OFFLINE=1)
    assert contents(pull(programs, hub)) == hub.files


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_second_process_waits_then_resumes(programs, hub, end):
    hub.faults[WEIGHTS] = ["stall"]
    first = programs.start("pull", NAME, env=hub.env)
    wait_until(
        lambda: [path.stat().st_size for path in programs.home.rglob(WEIGHTS + ".partial")] == [100_000],
        "the download to stall",
    )
    second = programs.start("pull", NAME, env=hub.env)
    second.wait_for_output("waiting for another process")
    getattr(first, end)()
    assert second.wait() == 0
    assert contents(Path(second.stdout.strip())) == hub.files
    assert hub.downloads == {path: [0] for path in hub.files} | {WEIGHTS: [0, 100_000]}


def test_a_new_commit_fetches_only_what_changed(programs, hub):
    old = pull(programs, hub)
    hub.commit, hub.files["config.json"] = "b" * 40, hub.files["config.json"] + b"\n"
    hub.downloads.clear()
    assert contents(pull(programs, hub)) == hub.files
    assert list(hub.downloads) == ["config.json"]
    assert not old.exists()


def test_the_token_goes_to_the_hub_alone(programs, hub, tmp_path):
    (tmp_path / "token").write_text("from-file\r\n")
    pull(programs, hub, HF_HOME=tmp_path)
    assert hub.tokens == {False: {"Bearer from-file"}, True: {None}}
    hub.tokens.clear()
    pull(programs, hub, HF_HOME=tmp_path, HF_TOKEN="from-variable")
    assert hub.tokens == {False: {"Bearer from-variable"}}


def test_the_hubs_refusals_are_explained(programs, hub):
    assert "check the spelling" in failure(programs, hub, "owner/typo")
    hub.refusals = [(401, {"X-Error-Code": "GatedRepo"})]
    assert "accept its terms" in failure(programs, hub)
    hub.refusals = [(200, {}, b"<html>Sign in to the network")]
    assert "check HF_ENDPOINT" in failure(programs, hub)
    hub.close()
    assert "check the network" in failure(programs, hub)
    assert not list(programs.home.rglob("owner"))


def test_a_dead_proxy_is_named_and_not_the_hub_alone(programs):
    port = free_port()
    env = {"HF_ENDPOINT": "http://hub.invalid", "http_proxy": f"http://127.0.0.1:{port}", "no_proxy": ""}
    assert f"port {port}: Connection refused" in programs.run("pull", NAME, env=env, check=False).stderr


def test_the_hugging_face_cache_is_reused(programs, hub, tmp_path):
    shared = tmp_path / "models--owner--tiny"
    for folder in ("refs", "blobs", f"snapshots/{hub.commit}"):
        (shared / folder).mkdir(parents=True)
    (shared / "refs" / "main").write_text(hub.commit)
    for path, content in hub.files.items():
        (shared / "blobs" / hub.etag(path)).write_bytes(content)
        (shared / "snapshots" / hub.commit / path).symlink_to(f"../../blobs/{hub.etag(path)}")
    assert opens(programs, hub, HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1)
    assert contents(pull(programs, hub, HF_HUB_CACHE=tmp_path)) == hub.files
    assert not hub.downloads

    (shared / "blobs" / hub.etag(WEIGHTS)).unlink()
    assert opens(programs, hub, HF_HUB_CACHE=tmp_path)
    assert list(hub.downloads) == [WEIGHTS]
