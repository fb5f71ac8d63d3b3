"""WordPiece and Unigram give the ids of the tokenizers package."""

import base64
import json
import random
import unicodedata
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from support import encoder_vocabularies as vocabularies
from support import real_model as real
from support.embeddings import TEXTS

SMALL = {
    "uncased": vocabularies.wordpiece(),
    "cased": vocabularies.wordpiece(lowercase=False),
    "accents_kept": vocabularies.wordpiece(strip_accents=False, handle_chinese_chars=False),
    "only_accents_stripped": vocabularies.wordpiece(lowercase=False, strip_accents=True),
    **{spaces: vocabularies.unigram(spaces) for spaces in ("between_words", "collapsed", "trimmed")},
}
FRAGMENTS = [
    *vocabularies.WORDS,
    *vocabularies.ENDINGS,
    *vocabularies.CHARACTER_MAP,
    *"aaTWÉé東京.,$^##\0\r\x85\u3000\u0301\u0323\u200d\ufe0f\ufffd▁İΣß한🙂",
    *[" "] * 9,
    "[SEP]",
    "</s>",
    "a" * 50,
]


def mixed_texts() -> list[str]:
    rng = random.Random(1)
    return [
        *TEXTS,
        "a" * 100,
        "a" * 101,
        *("".join(rng.choices(FRAGMENTS, k=rng.randint(1, 12))) for _ in range(3000)),
    ]


def tokenize(programs, path: Path, texts: list[bytes], mode: str = "parse") -> list[list[int]]:
    lines = "".join(f"{text.hex()}\n" for text in texts).encode()
    answers = programs.tool("text_tokenize", path, mode, stdin=lines).stdout.splitlines()
    return [[int(token) for token in answer.partition(":")[2].split()] for answer in answers]


def differing(programs, path: Path, texts: list[str]) -> list[str]:
    reference = Tokenizer.from_file(str(path))
    reference.no_padding()
    reference.no_truncation()
    found = tokenize(programs, path, [text.encode() for text in texts])
    expected = [reference.encode(text, add_special_tokens=False).ids for text in texts]
    return [text for text, ours, theirs in zip(texts, found, expected, strict=True) if ours != theirs]


def written(tmp_path: Path, tokenizer: dict) -> Path:
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    return tmp_path / "tokenizer.json"


@pytest.mark.parametrize("name", SMALL)
def test_each_pipeline(programs, tmp_path, name):
    assert differing(programs, written(tmp_path, SMALL[name]), mixed_texts()) == []


@pytest.mark.parametrize("name", [real.MINILM, real.MULTILINGUAL_MINILM])
@pytest.mark.slow
def test_a_published_tokenizer_on_mixed_text_and_all_old_characters(programs, published_model, name):
    # The package's tables of categories are years older than utf8proc's, so new or changed characters differ.
    old = unicodedata.ucd_3_2_0
    characters = [
        letter
        for letter in map(chr, range(0x20100))
        if old.category(letter) not in ("Cn", "Cs") and old.category(letter) == unicodedata.category(letter)
    ]
    lines = ["a".join(characters[start : start + 8]) for start in range(0, len(characters), 8)]
    path = published_model(name, weights=False) / "tokenizer.json"
    assert differing(programs, path, mixed_texts() + lines) == []


@pytest.mark.parametrize("name", ["uncased", "trimmed"])
def test_bytes_that_are_not_text_count_as_the_replacement_character(programs, tmp_path, name):
    path, rng = written(tmp_path, SMALL[name]), random.Random(2)
    texts = [b"the" + rng.randbytes(rng.randint(1, 9)) + b"cafe" for _ in range(500)]
    repaired = [text.decode(errors="replace").encode() for text in texts]
    assert tokenize(programs, path, texts) == tokenize(programs, path, repaired)


@pytest.mark.parametrize("name", ["uncased", "trimmed"])
@pytest.mark.slow
def test_a_long_run_of_one_thing(programs, tmp_path, name):
    texts = ["a" + piece * (2**17 // len(piece.encode())) + "a" for piece in ("a", " ", "\u0301", "🇩🇪")]
    assert differing(programs, written(tmp_path, SMALL[name]), texts) == []


def with_map(data: bytes) -> dict:
    return {"normalizer": {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(data).decode()}}


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        (
            "uncased",
            {"pre_tokenizer": {"type": "Whitespace"}},
            "'BertNormalizer Whitespace' is not supported",
        ),
        (
            "uncased",
            {"model": {"type": "WordPiece", "vocab": {"a": 0}}, "added_tokens": []},
            "no token for unknown",
        ),
        ("uncased", {"model": {"type": "WordLevel", "vocab": {"a": 0}}}, "'WordLevel' is not supported"),
        (
            "between_words",
            {"model": {"type": "Unigram", "vocab": [["a", 0]], "unk_id": 1}},
            "below 1 for unk_id",
        ),
        ("between_words", {"normalizer": {"type": "Precompiled", "precompiled_charsmap": "!"}}, "base64"),
        ("between_words", with_map(b"\x08\0\0\0abcd"), "its trie does not fit"),
        ("between_words", with_map(vocabularies.character_map({"a": "b" * 65})), "too long"),
    ],
)
def test_a_bad_tokenizer_is_refused_by_name(programs, tmp_path, name, change, words):
    process = programs.tool("text_tokenize", written(tmp_path, SMALL[name] | change), "text", check=False)
    assert process.returncode == 1
    assert words in process.stderr
