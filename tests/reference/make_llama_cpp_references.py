"""Records what llama.cpp's converter writes for the small models, and llama.cpp's logits on those files.

The tests do not run this. It follows make_references.py, whose tokens it takes, and needs what that needs:

    PYTHONPATH=tests:SOURCE/gguf-py python tests/reference/make_llama_cpp_references.py \\
        SOURCE PATH/llama-results OUT [NAME...]

The converter's files stay in OUT, where they can be tried by hand.
"""

import argparse
import contextlib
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
from support.paths import REFERENCE_DIR
from support.random_model import write_hf
from support.shapes import Shape

CONTEXT = 512  # llama.cpp rounds a context up to a multiple of 256


def converter_patches(shape: Shape) -> list:
    for module in [name for name in sys.modules if name.startswith("conversion")]:
        del sys.modules[module]  # its classes remember the last run's options
    base = importlib.import_module("conversion.base")
    # The converter knows a pre-tokenizer only by the checksum of a published vocabulary.
    patches = [mock.patch.object(base.TextModel, "get_vocab_base_pre", return_value="qwen2")]
    if shape.arch == "gemma4":
        model = importlib.import_module("conversion.gemma").Gemma4Model
        patches.append(mock.patch.object(model, "set_vocab", base.TextModel.set_vocab))
        # It wants the published keys, which today's transformers renames. This makes it read config.json.
        patches.append(mock.patch.object(base, "AutoConfig", None))
    return patches


def convert(source: Path, shape: Shape, target: Path, options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as patched:
        folder = write_hf(Path(name), shape, "f32", layout=references.published_layout(shape))
        if shape.arch == "phi3":  # for any other class the converter wants a SentencePiece file
            path = folder / "tokenizer_config.json"
            path.write_text(json.dumps(json.loads(path.read_text()) | {"tokenizer_class": "GPT2Tokenizer"}))
        script = str(source / "convert_hf_to_gguf.py")
        arguments = [script, name, "--outtype", "f32", "--outfile", str(target), *options]
        patched.enter_context(mock.patch.object(sys, "path", [str(source), *sys.path]))
        for patch in (mock.patch.object(sys, "argv", arguments), *converter_patches(shape)):
            patched.enter_context(patch)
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
    parser.add_argument("names", nargs="*", default=references.LLAMA_CPP_CASES)
    args = parser.parse_args()
    version = subprocess.run([args.program, "--version"], check=True, capture_output=True, text=True).stderr
    made_with = "llama.cpp " + next(line for line in version.splitlines() if line.startswith("version"))
    for folder in (args.out, references.LLAMA_CPP_DIR):
        folder.mkdir(exist_ok=True)
    for name in args.names:
        shape, reference = references.CASES[name], np.load(REFERENCE_DIR / f"{name}.npz")
        for variant, options in references.gguf_variants(shape).items():
            if options is not None:
                record = references.converter_s_record(name, variant)
                model = args.out / record.with_suffix(".gguf").name
                convert(args.source, shape, model, options)
                record.write_text(json.dumps(references.describe_gguf(model), indent=1) + "\n")
        logits = llama_cpp_logits(args.program, args.out / f"{name}.gguf", reference["tokens"])
        print(f"{name}: within {np.abs(logits - reference['logits']).max():.4f} of transformers")
        stem = references.LLAMA_CPP_DIR / name
        np.savez_compressed(stem, logits=logits.astype(np.float16), made_with=made_with)


if __name__ == "__main__":
    main()
