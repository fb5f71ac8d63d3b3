"""The variables that are not Bramble's own settings: those of the system, of Hugging Face and of Ollama."""

import contextlib
import hashlib
import json
import shutil

import pytest

from support.terminal import STYLE, Terminal

from .stored_cases import COMMIT, StaticHub, write_repositories

NAME = "samples/dense"


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    return write_repositories(tmp_path_factory.mktemp("hub"))


@pytest.fixture
def hub(repositories):
    with StaticHub(repositories) as started:
        yield started


def test_where_the_cache_is(programs, hub, tmp_path):
    (tmp_path / "own.toml").write_text("cache-dir = '~/from file'")
    for env, folder in (
        ({}, programs.home / ".cache/bramble"),
        ({"XDG_CACHE_HOME": tmp_path}, tmp_path / "bramble"),
        ({"BRAMBLE_CACHE_DIR": tmp_path / "own"}, tmp_path / "own"),
        ({"BRAMBLE_CONFIG": tmp_path / "own.toml"}, programs.home / "from file"),
    ):
        assert programs.run("pull", NAME, env=hub.env | env).stdout.startswith(f"{folder}/")


def test_the_hubs_token(programs, hub, tmp_path):
    (tmp_path / "token").write_text("saved\n")
    for env, header in (
        ({}, None),
        ({"HF_TOKEN": "new"}, "Bearer new"),
        ({"HUGGING_FACE_HUB_TOKEN": "old"}, "Bearer old"),
        ({"HF_TOKEN_PATH": tmp_path / "token"}, "Bearer saved"),
        ({"HF_HOME": tmp_path}, "Bearer saved"),
    ):
        hub.authorizations.clear()
        programs.run("pull", NAME, env=hub.env | env)
        assert set(hub.authorizations) == {header}


def test_offline_with_hugging_faces_own_cache(programs, hub, tmp_path):
    folder = tmp_path / "hub/models--samples--dense"
    snapshot = shutil.copytree(hub.folder / NAME, folder / "snapshots" / COMMIT)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(COMMIT)
    offline = hub.env | {"HF_HUB_OFFLINE": 1}
    assert programs.run("pull", NAME, env=offline, check=False).returncode == 1
    for env in ({"HF_HOME": tmp_path}, {"HF_HUB_CACHE": tmp_path / "hub"}):
        assert programs.run("pull", NAME, env=offline | env).stdout == f"{snapshot}\n"
    assert hub.authorizations == []


def test_ollamas_store(programs, tiny_model, tmp_path):
    digest = hashlib.sha256(tiny_model.read_bytes()).hexdigest()
    manifest = tmp_path / "manifests/registry.ollama.ai/library/tiny/1b"
    manifest.parent.mkdir(parents=True)
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"}
    manifest.write_text(json.dumps({"layers": [layer]}))
    (tmp_path / "blobs").mkdir()
    shutil.copy(tiny_model, tmp_path / f"blobs/sha256-{digest}")
    process = programs.run(
        "tokenize", "--model", "ollama:tiny:1b", stdin="the", env={"OLLAMA_MODELS": tmp_path}
    )
    assert process.stdout == "256 101\n"


@pytest.mark.parametrize(
    ("env", "has_colour"), [({}, True), ({"NO_COLOR": 1}, False), ({"TERM": "dumb"}, False)]
)
def test_colour(programs, tiny_model, env, has_colour):
    command = ("convert", "--model", tiny_model, "--output", "out.gguf")
    with contextlib.closing(Terminal(programs, *command, env=env)) as terminal:
        assert terminal.wait() == 0
        assert bool(STYLE.search(terminal.text)) == has_colour
