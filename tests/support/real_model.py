"""The small real chat model that the tests download once."""

import os
import shutil
import tempfile
import urllib.request
from pathlib import Path

from support.paths import DOWNLOADS

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
)


def download(model: str = NAME) -> Path:
    """Returns the model's folder. Raises OSError if it is not cached and the hub does not deliver it."""
    folder = DOWNLOADS / model
    folder.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        if not (folder / name).exists():
            download_file(model, name, folder / name)
    return folder


def download_file(model: str, name: str, target: Path) -> None:
    if os.environ.get("HF_HUB_OFFLINE", "0").lower() not in ("", "0", "false"):
        raise OSError("HF_HUB_OFFLINE is set")
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    with (
        urllib.request.urlopen(f"{endpoint}/{model}/resolve/main/{name}", timeout=60) as reply,
        tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch,
    ):
        partial = Path(scratch) / name
        with partial.open("wb") as out:
            shutil.copyfileobj(reply, out)
        if reply.length:
            raise OSError(f"the download of {name} ended {reply.length} bytes early")
        partial.replace(target)
