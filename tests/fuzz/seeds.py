"""Small valid inputs for each fuzz target, in the forms that the targets' comments give.

PYTHONPATH=tests .venv/bin/python tests/fuzz/seeds.py FOLDER
"""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from fuzz.model_seeds import dllama_seeds, gguf_seeds, llamafile, manifest_seeds, safetensors_seeds
from fuzz.protocol_seeds import protocol_seeds
from fuzz.request_seeds import request_seeds
from fuzz.text_seeds import jinja_seeds, reply_seeds, schema_seeds
from fuzz.tokenizer_seeds import tokenizer_seeds

# A mask of zeros leaves a file sound. The first seed also puts a copy under the name of another key.
CACHE_SEEDS = [
    b"\0" + b"0" * 64 + b"-128\0" + bytes(8 + 64),
    b"\1" + bytes(4096),
    b"\2" + bytes(4 * 8),
    b"\3" + b"1000 520 0\n",
]


def seeds(scratch: Path) -> dict[str, Iterable[bytes]]:
    return {
        "gguf": gguf_seeds(scratch),
        "safetensors": safetensors_seeds(scratch),
        "dllama": dllama_seeds(scratch),
        "llamafile": [llamafile(False), llamafile(True)],
        "manifest": manifest_seeds(),
        "tokenizer": tokenizer_seeds(scratch),
        "jinja": jinja_seeds(),
        "schema": schema_seeds(),
        "reply": reply_seeds(),
        "request": request_seeds(),
        "protocol": protocol_seeds(),
        "caches": CACHE_SEEDS,
    }


def write_seeds(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for target, inputs in seeds(Path(scratch)).items():
            (folder / target).mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(inputs):
                (folder / target / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
