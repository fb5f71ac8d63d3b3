"""The cases that tests/reference/make_references.py records and test_accuracy.py replays."""

import zlib
from dataclasses import replace

import numpy as np

from support.paths import REFERENCE_DIR
from support.shapes import RopeScaling, Shape, tensors

PASSAGE = REFERENCE_DIR / "passage.txt"
REAL_REFERENCE = REFERENCE_DIR / "smollm2_135m.npz"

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
LENGTH = 300
KEPT_POSITIONS = [0, 1, 2, *range(9, LENGTH, 10)]
# Logits have a spread near 1. The f16 KV cache and the f16 of the references each move them by thousandths.
TOLERANCE = 0.02


def weights_checksum(shape: Shape) -> int:
    return zlib.crc32(b"".join(tensor.data().tobytes() for tensor in tensors(shape, "f32")))


def rebuild_logits(hidden: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """From final hidden states [tokens][width], which are 85 times smaller, and a tied embedding."""
    return hidden.astype(np.float32) @ embedding.T


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def mean_kl_divergence(expected: np.ndarray, found: np.ndarray) -> float:
    pairs = zip(map(log_softmax, expected), map(log_softmax, found), strict=True)
    return float(np.mean([np.exp(p) @ (p - q) for p, q in pairs]))


def top_token_agreement(expected: np.ndarray, found: np.ndarray) -> float:
    return float(np.mean(expected.argmax(axis=-1) == found.argmax(axis=-1)))
