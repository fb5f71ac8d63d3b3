"""The cases that tests/reference/make_references.py records and test_accuracy.py replays."""

import json
import zlib
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np

from support import real_model
from support.hf_layout import PUBLISHED, Layout
from support.paths import REFERENCE_DIR
from support.shapes import RopeScaling, Shape, tensors

PASSAGE = REFERENCE_DIR / "passage.txt"
REAL_REFERENCE = REFERENCE_DIR / "smollm2_135m.npz"
LARGE_REFERENCES = {
    real_model.SMOLLM3: REFERENCE_DIR / "smollm3_3b.npz",
    real_model.GRANITE: REFERENCE_DIR / "granite_1b_a400m.npz",
}
LARGE_LENGTH = 128  # tokens of the passage that the large models evaluate
LLAMA_CPP_DIR = REFERENCE_DIR / "llama_cpp"

# The short original context puts RoPE frequencies on each side of, and inside, the scalings' ramps.
SMALL = Shape("llama", 128, 192, 2, 4, 2, 32, 288, context=512, rope_base=10000)
CASES = {
    "llama": SMALL,
    "llama_tied": replace(SMALL, tied=True),
    "llama_bias": replace(SMALL, qkv_bias=True),
    "llama_rope_llama3": replace(SMALL, rope_scaling=RopeScaling("llama3", 8, 128)),
    "llama_rope_linear": replace(SMALL, rope_scaling=RopeScaling("linear", 4, 128)),
    "llama_rope_yarn": replace(SMALL, rope_scaling=RopeScaling("yarn", 4, 128)),
    "mistral": replace(SMALL, arch="mistral", head_size=48, kv_heads=1, rope_base=1000000),
    "qwen2": replace(SMALL, arch="qwen2", tied=True),
    "qwen3": replace(SMALL, arch="qwen3", head_size=64),
    "qwen3_rope_yarn": replace(SMALL, arch="qwen3", rope_scaling=RopeScaling("yarn", 4, 128)),
    "qwen3moe": replace(SMALL, arch="qwen3moe", ffn=64, experts=6, experts_used=2),
}
PHI3 = replace(SMALL, arch="phi3")
MISTRAL3 = replace(SMALL, arch="mistral3", head_size=64, rope_scaling=RopeScaling("yarn", 8, 64))
# These are also compared with llama.cpp. The tests' length lies between LongRoPE's two original contexts.
LLAMA_CPP_CASES = {
    "smollm3": replace(SMALL, arch="smollm3", layers=5, tied=True),
    "granite": replace(SMALL, arch="granite"),
    "granitemoe": replace(SMALL, arch="granitemoe", ffn=64, experts=6, experts_used=2, tied=True),
    "phi3": replace(PHI3, kv_heads=4),
    "phi3_rope_short": replace(PHI3, context=65536, rope_scaling=RopeScaling("longrope", 128, 512)),
    "phi3_rope_long_partial": replace(
        PHI3, tied=True, rope_fraction=0.75, rope_scaling=RopeScaling("longrope", 4, 128)
    ),
    "mistral3": MISTRAL3,
    "mistral3_tied": replace(MISTRAL3, tied=True, position_scale=0.25),
}
CASES |= LLAMA_CPP_CASES
LENGTH = 300
KEPT_POSITIONS = [0, 1, 2, *range(9, LENGTH, 10)]
# Logits have a spread near 1. The f16 KV cache and the f16 of the references each move them by thousandths.
TOLERANCE = 0.02


def other_layouts(name: str) -> list[Layout]:
    """The ways to save a case, besides the published one, that must give the same logits."""
    nestings = (False, True) if CASES[name].arch == "mistral3" else (False,)
    layouts = [Layout(modern, nested) for modern in (False, True) for nested in nestings]
    return [layout for layout in layouts if name in LLAMA_CPP_CASES and layout != PUBLISHED]


def describe_gguf(path: Path) -> dict:
    """The model's keys with their types, and each tensor's type, shape and checksum, as JSON holds them."""
    reader = gguf.GGUFReader(path)
    architecture = reader.fields["general.architecture"].contents()
    keys = {
        name: f"{field.types[0].name} {field.contents()}"
        for name, field in reader.fields.items()
        if name.startswith(f"{architecture}.")
    }
    stored = {
        tensor.name: f"{tensor.tensor_type.name} {tensor.shape.tolist()} {zlib.crc32(tensor.data):08x}"
        for tensor in reader.tensors
    }
    return {"keys": keys, "tensors": stored}


def weights_checksum(shape: Shape) -> int:
    return zlib.crc32(b"".join(tensor.data().tobytes() for tensor in tensors(shape, "f32")))


def read_embedding(folder: Path) -> np.ndarray:
    """A real model's, which is BF16. The safetensors package would read a whole shard of gigabytes for it."""
    for path in sorted(folder.glob("*.safetensors")):
        file = np.memmap(path, np.uint8, "r")
        start = 8 + int(file[:8].view("<u8")[0])
        if tensor := json.loads(file[8:start].tobytes()).get("model.embed_tokens.weight"):
            assert tensor["dtype"] == "BF16"
            halves = file[start:][slice(*tensor["data_offsets"])].view("<u2")
            return np.left_shift(halves, 16, dtype=np.uint32).view(np.float32).reshape(tensor["shape"])
    raise FileNotFoundError(f"{folder} holds no embedding")


def rebuild_logits(hidden: np.ndarray, folder: Path) -> np.ndarray:
    """From final hidden states [tokens][width], which are far smaller, and the model's tied embedding."""
    divisor = json.loads((folder / "config.json").read_text()).get("logits_scaling", 1)
    return hidden.astype(np.float32) @ read_embedding(folder).T / divisor


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def mean_kl_divergence(expected: np.ndarray, found: np.ndarray) -> float:
    pairs = zip(map(log_softmax, expected), map(log_softmax, found), strict=True)
    return float(np.mean([np.exp(p) @ (p - q) for p, q in pairs]))


def top_token_agreement(expected: np.ndarray, found: np.ndarray) -> float:
    return float(np.mean(expected.argmax(axis=-1) == found.argmax(axis=-1)))
