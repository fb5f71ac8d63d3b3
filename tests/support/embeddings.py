"""Vectors and scores from the embed_vectors tool, and the inputs whose true ones are recorded."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

from support.paths import REFERENCE_DIR
from support.programs import DEADLINE, Programs

RECORDINGS = REFERENCE_DIR / "embeddings"
# More than any of the models takes. It loses the chat's markers, which sentence-transformers would parse.
LONG = 2 * re.sub(r"<\|\w+\|>", "", (REFERENCE_DIR / "passage.txt").read_text())
TEXTS = [
    "What is the Raspberry Pi?",
    "",
    "Crème brûlée at the CAFÉ, naïve Ångström; cafe\u0301 İstanbul straße",
    "東京は日本の首都です。北京是中国的首都。서울은 한국의 수도입니다.",
    "I ❤️ it 👍🏽 👨‍👩‍👧‍👦 🇩🇪!!",
    "Привет, мир! Γειά σου ΚΟΣΜΟΣ. مرحبا بالعالم. नमस्ते दुनिया. สวัสดี",
    "  tabs\tand\nlines,\u00a0zero\u200bwidth ﬁnal Ａ … don't 3.14 ",
    LONG[:330],
    LONG,
]
PAIRS = [
    {"query": query, "document": document}
    for query, document in [
        ("How many people live in Berlin?", "Berlin had 3,520,031 registered inhabitants."),
        ("How many people live in Berlin?", "The Raspberry Pi is a small computer."),
        (TEXTS[2], TEXTS[3] + TEXTS[4]),
        (TEXTS[0], " "),
        (TEXTS[0], LONG),
        (LONG, TEXTS[0]),
        (LONG[:1900], LONG[:1500]),
    ]
]


@dataclass
class Embedded:
    values: np.ndarray  # [inputs][size]
    tokens: list[list[int]]
    report: dict


def embed(
    programs: Programs,
    model: object,
    inputs: list,
    isa: str | None = None,
    timeout: float = DEADLINE,
    **settings: object,
) -> Embedded:
    """tests/tools/embed_vectors.cpp lists the settings."""
    source, target = programs.folder / "inputs.json", programs.folder / "vectors.f32"
    source.write_text(json.dumps(inputs))
    options = [f"{key}={value}" for key, value in settings.items()]
    process = programs.tool(
        "embed_vectors", model, source, target, *options, env={"BRAMBLE_ISA": isa}, timeout=timeout
    )
    report = json.loads(process.stdout)
    assert isa in (None, report["kernels"])
    values = np.fromfile(target, dtype=np.float32).reshape(len(inputs), -1)
    # Otherwise two broken runs could agree.
    assert np.isfinite(values).all()
    assert len(inputs) == 1 or values.std(axis=0).max() > 0
    return Embedded(values, report["tokens"], report)


def refusal(programs: Programs, model: object, inputs: list | None = None, **settings: object) -> str:
    source = programs.folder / "inputs.json"
    source.write_text(json.dumps(inputs or ["a"]))
    options = [f"{key}={value}" for key, value in settings.items()]
    process = programs.tool(
        "embed_vectors", model, source, programs.folder / "none.f32", *options, check=False
    )
    assert process.returncode == 1, process.describe()
    return process.stderr


def recording_path(name: str) -> Path:
    return RECORDINGS / f"{name.rpartition('/')[2]}.npz"


def recorded(name: str) -> Embedded:
    """What sentence-transformers gave for TEXTS, or a reranker for PAIRS."""
    with np.load(recording_path(name)) as file:
        tokens = np.split(file["tokens"], np.cumsum(file["lengths"])[:-1])
        return Embedded(file["values"], [row.tolist() for row in tokens], {})


def cosines(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    found, expected = found.astype(float), expected.astype(float)
    return (found * expected).sum(1) / np.linalg.norm(found, axis=1) / np.linalg.norm(expected, axis=1)


def gguf_summary(path: Path) -> dict:
    """The keys, less the general ones, with lists as a checksum; and one checksum of all the tensors."""

    def digest(data: bytes) -> str:
        return hashlib.sha256(data).hexdigest()[:16]

    reader = gguf.GGUFReader(path)
    keys = {
        key: field.contents()
        for key, field in reader.fields.items()
        if not key.startswith(("general.", "GGUF."))
    }
    keys = {
        key: digest(json.dumps(value).encode()) if isinstance(value, list) else value
        for key, value in keys.items()
    }
    tensors = sorted(
        (one.name, [int(size) for size in one.shape if size > 1], digest(one.data.tobytes()))
        for one in reader.tensors
    )
    return keys | {"tensors": digest(json.dumps(tensors).encode())}
