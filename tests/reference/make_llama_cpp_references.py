"""Records what llama.cpp's converter writes for the small models, and llama.cpp's logits on those files.

The tests do not run this. It follows make_references.py, whose tokens it takes, and needs what that needs:

    PYTHONPATH=tests python tests/reference/make_llama_cpp_references.py SOURCE_FOLDER PATH/llama-results OUT

The converter's files stay in OUT, where they can be tried by hand.
"""

import argparse
import importlib
import json
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import gguf
import numpy as np

from support import references
from support.hf_layout import Layout
from support.paths import REFERENCE_DIR
from support.random_model import write_hf
from support.shapes import Shape

CONTEXT = 512  # llama.cpp rounds a context up to a multiple of 256


def convert(source: Path, shape: Shape, target: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = write_hf(Path(name), shape, "f32", layout=Layout(nested=shape.arch == "mistral3"))
        if shape.arch == "phi3":  # for any other class the converter wants a SentencePiece file
            path = folder / "tokenizer_config.json"
            path.write_text(json.dumps(json.loads(path.read_text()) | {"tokenizer_class": "GPT2Tokenizer"}))
        script = str(source / "convert_hf_to_gguf.py")
        with (
            mock.patch.object(sys, "path", [str(source), *sys.path]),
            mock.patch.object(sys, "argv", [script, name, "--outtype", "f32", "--outfile", str(target)]),
        ):
            # The converter knows a pre-tokenizer only by the checksum of a published vocabulary.
            text_model = importlib.import_module("conversion.base").TextModel
            with mock.patch.object(text_model, "get_vocab_base_pre", return_value="qwen2"):
                runpy.run_path(script, run_name="__main__")


def llama_cpp_logits(program: Path, model: Path, tokens: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "results.gguf"
        options = ["--ctx-size", str(CONTEXT), "--threads", "1", "--flash-attn", "off", "--output", output]
        prompt = bytes(tokens.tolist()).decode()
        subprocess.run(
            [program, "--model", model, "--prompt", prompt, *options], check=True, capture_output=True
        )
        results = {tensor.name: tensor.data for tensor in gguf.GGUFReader(output).tensors}
        assert results["tokens"].tolist() == tokens.tolist()
        return results["logits"].reshape(len(tokens), -1)[references.KEPT_POSITIONS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="the folder of convert_hf_to_gguf.py")
    parser.add_argument("program", type=Path, help="llama-results")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    version = subprocess.run([args.program, "--version"], check=True, capture_output=True, text=True).stderr
    made_with = "llama.cpp " + next(line for line in version.splitlines() if line.startswith("version"))
    for folder in (args.out, references.LLAMA_CPP_DIR):
        folder.mkdir(exist_ok=True)
    for name, shape in references.LLAMA_CPP_CASES.items():
        model, reference = args.out / f"{name}.gguf", np.load(REFERENCE_DIR / f"{name}.npz")
        convert(args.source, shape, model)
        logits = llama_cpp_logits(args.program, model, reference["tokens"])
        print(f"{name}: within {np.abs(logits - reference['logits']).max():.4f} of transformers")
        stem = references.LLAMA_CPP_DIR / name
        np.savez_compressed(stem, logits=logits.astype(np.float16), made_with=made_with)
        stem.with_suffix(".json").write_text(json.dumps(references.describe_gguf(model), indent=1) + "\n")


if __name__ == "__main__":
    main()
