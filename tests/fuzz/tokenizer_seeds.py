"""A small vocabulary for each algorithm, in each kind of file that can hold it."""

import base64
import struct
from pathlib import Path

import gguf

from fuzz.compact import compact
from fuzz.model_seeds import ENCODERS, LEAST, decoder_headers, gguf_header
from support import encoder_vocabularies, vocabulary
from support.embedding_models import write_embedding_model
from support.random_model import dllama_header, finish_gguf, write_dllama

TEXT = "<s> the 12345 e\u0301's\r\n<|im_end|> [SEP] Noted 東京é"
PIECES = ["<unk>", "<s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "t", "h", "▁t", "▁th"]
MERGES = ["▁ t", "▁t h"]
SPACE_RULES = ("between_words", "collapsed", "trimmed")


def sentencepiece_json(**steps: object) -> bytes:
    model = {
        "type": "BPE",
        "byte_fallback": True,
        "unk_token": "<unk>",
        "vocab": {piece: index for index, piece in enumerate(PIECES)},
        "merges": [merge.split() for merge in MERGES],
    }
    return compact({"added_tokens": [{"id": 1, "content": "<s>", "special": True}], **steps, "model": model})


def sentencepiece_gguf(path: Path, model: str) -> bytes:
    out = gguf.GGUFWriter(path, model)
    out.add_tokenizer_model(model)
    out.add_token_list(PIECES)
    out.add_token_types([2, 3, *[6] * 256, *[1] * (len(PIECES) - 258)])
    out.add_bos_token_id(1)
    if model == "gemma4":
        out.add_token_merges(MERGES)
    else:
        out.add_token_scores([-float(rank) for rank in range(len(PIECES))])
        out.add_string("bramble.tokenizer.prepend_scheme", "first")
        out.add_array("bramble.tokenizer.strip_after", [1])
    finish_gguf(out, [])
    return path.read_bytes()


def sentencepiece_t() -> bytes:
    tokens = [piece.replace("▁", " ").encode() for piece in PIECES]
    header = dllama_header(0x567124, {0: 1, 1: len(tokens), 2: max(map(len, tokens)), 3: 1})
    return header + b"".join(
        struct.pack("<fi", -rank, len(token)) + token for rank, token in enumerate(tokens)
    )


def unigram_json(space_rule: str) -> bytes:
    """With a character map of one entry, as each takes kilobytes."""
    tokenizer = encoder_vocabularies.unigram(space_rule)
    mapping = tokenizer["normalizer"].get("normalizers", [tokenizer["normalizer"]])[0]
    mapping["precompiled_charsmap"] = base64.b64encode(
        encoder_vocabularies.character_map({"é": "e"})
    ).decode()
    return compact(tokenizer)


def tokenizer_seeds(scratch: Path) -> list[bytes]:
    path = scratch / "tokenizer.gguf"
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    split = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"}
    files = [
        *(compact(vocabulary.tokenizer_json(262, is_llama)) for is_llama in (False, True)),
        *decoder_headers(path, LEAST),
        write_dllama(scratch / "tokenizer.m", LEAST, "q4_0").with_suffix(".t").read_bytes(),
        sentencepiece_json(pre_tokenizer=metaspace),
        sentencepiece_json(normalizer=spaces, pre_tokenizer=split),  # Gemma's
        *(sentencepiece_gguf(path, model) for model in ("llama", "gemma4")),
        sentencepiece_t(),
        compact(encoder_vocabularies.wordpiece()),
        *(unigram_json(rule) for rule in SPACE_RULES),
        *(gguf_header(write_embedding_model(path, model)) for model in ENCODERS[:2]),
    ]
    return [TEXT.encode() + b"\0" + file for file in files]
