"""Which files on the hub a name or a pasted link means."""

import shutil

import pytest

from support.hub import NAME, failure, pull

COMPANIONS = ["mmproj", "imatrix", "mtp-", "eagle3-", "dflash-", "dspark-"]


def offer(hub, *paths):
    hub.files = {path: path.encode() for path in paths}


def test_a_companion_is_not_taken_for_the_model(programs, hub):
    offer(hub, "Qwen3-8B-Q8_0.gguf", *(f"{word}Qwen3-8B-Q4_0.gguf" for word in COMPANIONS))
    assert pull(programs, hub).name == "Qwen3-8B-Q8_0.gguf"
    assert failure(programs, hub, f"{NAME}:Q4_0").endswith("QUANT: 'Qwen3-8B-Q8_0.gguf'\n")


def test_nor_is_it_in_a_folder(programs, tiny_model, tmp_path):
    shutil.copy(tiny_model, tmp_path / "m.gguf")
    for word in COMPANIONS:
        (tmp_path / f"{word}m.gguf").touch()
    assert programs.run("tokenize", "--model", tmp_path, stdin="the").stdout == "256 101\n"


def test_a_companion_that_was_cached_as_the_model_is_replaced(programs, hub, tiny_model):
    hub.files = {"m-Q8_0.gguf": tiny_model.read_bytes()}
    folder = programs.home / ".cache/bramble/models/v1" / NAME
    for path, text in {
        "refs/default": f"{hub.commit}\ndflash-m-Q4_0.gguf\n",
        f"snapshots/{hub.commit}/dflash-m-Q4_0.gguf": "a draft head",
    }.items():
        (folder / path).parent.mkdir(parents=True)
        (folder / path).write_text(text)
    assert programs.run("tokenize", "--model", NAME, stdin="the", env=hub.env).stdout == "256 101\n"


@pytest.mark.parametrize(
    ("link", "chosen"),
    [
        (f"https://hf.co/{NAME}", "m-Q4_0.gguf"),
        (f"https://www.huggingface.co/{NAME}/?library=x", "m-Q4_0.gguf"),
        (f"https://huggingface.co/{NAME}/tree/main", "m-Q4_0.gguf"),
        (f"https://huggingface.co/{NAME}/blob/main/README.md", "m-Q4_0.gguf"),
        (f"https://huggingface.co/{NAME}/resolve/main/x%20y.gguf?download=true", "x y.gguf"),
        (f"https://huggingface.co/{NAME}/tree/main/big", "big/m-00001-of-00002.gguf"),
        (f"HUB/{NAME}/blob/main/big/m-00002-of-00002.gguf", "big/m-00001-of-00002.gguf"),
        (f"{NAME}:latest", "m-Q4_0.gguf"),
    ],
)
def test_a_pasted_link_means_that_model(programs, hub, link, chosen):
    offer(hub, "m-Q4_0.gguf", "x y.gguf", "big/m-00001-of-00002.gguf", "big/m-00002-of-00002.gguf")
    link = link.replace("HUB", hub.url)
    assert pull(programs, hub, link).read_text() == chosen
    assert len(hub.downloads) == (2 if "big" in chosen else 1)
    assert pull(programs, hub, NAME).read_text() == "m-Q4_0.gguf"
    assert pull(programs, hub, link, HF_HUB_OFFLINE=1).read_text() == chosen


def test_a_link_is_a_model_for_every_command(programs, hub, tiny_model):
    hub.files["x.gguf"] = tiny_model.read_bytes()
    for place, fetched in (("resolve/main/x.gguf", "x.gguf"), ("blob/main/config.json", "model.safetensors")):
        hub.downloads.clear()
        programs.run("plan", "--nodes", "pi5:8gb", "--model", f"https://hf.co/{NAME}/{place}", env=hub.env)
        assert fetched in hub.downloads
    other = programs.run("plan", "--model", f"{hub.cdn_url}/content/x.gguf", env=hub.env, check=False)
    assert "not a link to a model on Hugging Face" in other.stderr


def test_a_links_revision_is_kept_apart_from_main(programs, hub):
    offer(hub, "m-Q4_0.gguf")
    pull(programs, hub)
    link = f"https://hf.co/{NAME}/tree/refs%2Fpr%2F3"
    assert "Invalid rev id: refs/pr/3" in failure(programs, hub, link)
    hub.branch, hub.commit, hub.files["m-Q4_0.gguf"] = "refs/pr/3", "b" * 40, b"proposed"
    assert pull(programs, hub, link).read_text() == "proposed"
    assert pull(programs, hub, HF_HUB_OFFLINE=1).read_text() == "m-Q4_0.gguf"
