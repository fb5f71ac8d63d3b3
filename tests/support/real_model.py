"""The real models that the tests download once."""

import json
import os
import shutil
import tempfile
import urllib.request
from collections.abc import Iterable
from pathlib import Path

from support.paths import DOWNLOADS

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"  # reasons and calls tools
GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"  # a mixture of experts
GRANITE4 = "ibm-granite/granite-4.0-350m"
QUICK_START = GRANITE4
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"  # with Unigram
E5 = "intfloat/e5-small-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
LARGE_DEADLINE = 1200.0  # seconds, for a large model to load or to evaluate a passage
SHARD_INDEX = "model.safetensors.index.json"
TEXT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
SENTENCE_FILES = ("modules.json", "1_Pooling/config.json", "sentence_bert_config.json", "model.safetensors")
OWN_FILES = {
    SMOLLM2: ("generation_config.json", "model.safetensors"),
    SMOLLM3: ("generation_config.json", "chat_template.jinja", SHARD_INDEX),
    GRANITE: ("generation_config.json", "model.safetensors"),
    GRANITE4: ("generation_config.json", "chat_template.jinja", "model.safetensors"),
    MINILM: SENTENCE_FILES,
    MULTILINGUAL_MINILM: SENTENCE_FILES,
    E5: SENTENCE_FILES,
    RERANKER: ("model.safetensors",),
}


def download(model: str = SMOLLM2, *, weights: bool = True) -> Path:
    """Returns the model's folder. Raises OSError if it is not cached and the hub does not deliver it."""
    folder = DOWNLOADS / model
    folder.mkdir(parents=True, exist_ok=True)

    def fetch(names: Iterable[str]) -> None:
        for name in names:
            if (weights or ".safetensors" not in name) and not (folder / name).exists():
                download_file(model, name, folder / name)

    fetch(TEXT_FILES + OWN_FILES[model])
    if weights and SHARD_INDEX in OWN_FILES[model]:
        fetch(json.loads((folder / SHARD_INDEX).read_text())["weight_map"].values())
    return folder


def download_file(model: str, name: str, target: Path) -> None:
    if os.environ.get("HF_HUB_OFFLINE", "0").lower() not in ("", "0", "false"):
        raise OSError("HF_HUB_OFFLINE is set")
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    with (
        urllib.request.urlopen(f"{endpoint}/{model}/resolve/main/{name}", timeout=60) as reply,
        tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch,
    ):
        partial = Path(scratch) / target.name
        with partial.open("wb") as out:
            shutil.copyfileobj(reply, out)
        if reply.length:
            raise OSError(f"the download of {name} ended {reply.length} bytes early")
        target.parent.mkdir(exist_ok=True)
        partial.replace(target)
