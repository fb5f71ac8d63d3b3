"""Records sentence-transformers' tokens, vectors and scores, and what llama.cpp's converter writes.

The tests do not run this. It needs torch, sentence-transformers and a checkout of llama.cpp:

    PYTHONPATH=tests:SOURCE/gguf-py python tests/reference/make_embedding_references.py SOURCE
"""

import importlib
import json
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from support import real_model as real
from support.embedding_models import EMBEDDERS, write_embedding_model
from support.embeddings import PAIRS, RECORDINGS, TEXTS, gguf_summary, recording_path


def record(name: str, folder: Path, is_reranker: bool) -> None:
    kind = CrossEncoder if is_reranker else SentenceTransformer
    model = kind(str(folder), device="cpu", model_kwargs={"dtype": torch.float32})
    inputs = [(pair["query"], pair["document"]) for pair in PAIRS] if is_reranker else TEXTS
    values = (
        model.predict(inputs, batch_size=1)[:, None] if is_reranker else model.encode(inputs, batch_size=1)
    )
    tokens = [model.preprocess([one])["input_ids"][0].numpy().astype(np.int32) for one in inputs]
    lengths = [len(row) for row in tokens]
    np.savez_compressed(recording_path(name), values=values, tokens=np.concatenate(tokens), lengths=lengths)
    print(name, lengths)


def convert(source: Path, folder: Path) -> dict:
    target = folder.with_suffix(".gguf")
    base = importlib.import_module("conversion.base")
    with (
        # The converter knows a pre-tokenizer only by the checksum of a published vocabulary.
        mock.patch.object(base.TextModel, "get_vocab_base_pre", return_value="default"),
        mock.patch.object(sys, "argv", ["", str(folder), "--outtype", "f32", "--outfile", str(target)]),
    ):
        runpy.run_path(str(source / "convert_hf_to_gguf.py"), run_name="__main__")
    return gguf_summary(target)


def main(source: Path) -> None:
    sys.path.insert(0, str(source))
    RECORDINGS.mkdir(exist_ok=True)
    converted = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, model in EMBEDDERS.items():
            folder = write_embedding_model(Path(scratch) / name, model)
            record(name, folder, model.pooling == "rank")
            converted[name] = convert(source, folder)
    (RECORDINGS / "llama_cpp.json").write_text(json.dumps(converted, indent=1, sort_keys=True) + "\n")
    for name in (real.MINILM, real.MULTILINGUAL_MINILM, real.E5, real.RERANKER):
        record(name, real.download(name), name == real.RERANKER)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
