"""The cases that tests/reference/make_references.py records and test_accuracy.py replays."""

import json
import zlib
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np

from support import real_model
from support.families.family import Family
from support.families.gemma3 import Gemma3
from support.families.gemma4 import Gemma4
from support.families.gpt_oss import GptOss
from support.families.lfm2 import Lfm2
from support.families.qwen35 import Qwen35
from support.hf_layout import PUBLISHED, Layout
from support.paths import REFERENCE_DIR
from support.shapes import RopeScaling, Shape, tensors

PASSAGE = REFERENCE_DIR / "passage.txt"
REAL_REFERENCE = REFERENCE_DIR / "smollm2_135m.npz"
LARGE_REFERENCES = {
    real_model.SMOLLM3: REFERENCE_DIR / "smollm3_3b.npz",
    real_model.GRANITE: REFERENCE_DIR / "granite_1b_a400m.npz",
    real_model.GRANITE4: REFERENCE_DIR / "granite4_350m.npz",
}
LARGE_LENGTH = 128  # tokens of the passage that the large models evaluate
LLAMA_CPP_DIR = REFERENCE_DIR / "llama_cpp"
DRAFT_REFERENCES = {name: REFERENCE_DIR / f"{name}_draft.npz" for name in ("qwen35", "qwen35moe")}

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
# The sizes below are 6 or 7 blocks of 32, and so fall unevenly on five ranks.
QWEN35 = Qwen35("qwen35", 192, 224, 4, 6, 2, 64, 288, context=512, rope_base=10000, state_size=32)
GEMMA3 = Gemma3("gemma3", 192, 224, 7, 8, 4, 32, 288, window=24, rope_scaling=RopeScaling("linear", 8, 16384))
GEMMA4 = Gemma4("gemma4", 192, 224, 6, 6, 2, 32, 288, window=24, period=3, full_head_size=64, logit_cap=5.0)
GEMMA4_DENSE = replace(GEMMA4, layers=4, period=2, kv_heads=3, full_kv_heads=1, window=37)
# llama.cpp rounds the ends of YaRN's ramp to whole pairs, which gpt-oss should not. Here they are whole.
GPT_OSS = GptOss(
    *("gpt-oss", 192, 224, 2, 6, 2, 32, 288),
    experts=6,
    experts_used=3,
    window=24,
    context=32 * 1609,
    rope_base=65600,
    rope_scaling=RopeScaling("yarn", 32, 1609),
)
LFM2 = Lfm2("lfm2", 192, 224, 4, 6, 2, 32, 288, context=512, rope_base=10000, attending=(2,))
MIXTURE = {"ffn": 96, "dense_ffn": 224, "experts": 6, "experts_used": 2}
FAMILY_CASES = {
    "qwen35": replace(QWEN35, key_heads=3, value_heads=6),
    "qwen35_equal_heads": replace(QWEN35, key_heads=7, value_heads=7, period=2, tied=True),
    "qwen35moe": replace(QWEN35, arch="qwen35moe", key_heads=2, value_heads=6, **MIXTURE),
    "gemma3": replace(GEMMA3, query_gain=2.5),
    "gemma3_1b": replace(GEMMA3, layers=6, heads=4, kv_heads=1, window=37, context=32768, rope_scaling=None),
    # GGUF tells the 27B, whose scores have another scale, only by its number of layers.
    "gemma3_27b": replace(GEMMA3, layers=62, width=32, ffn=32, heads=2, kv_heads=1),
    "gemma4_e2b": replace(GEMMA4, sharing_layers=3, doubled_ffn=True, layer_embedding=32),
    "gemma4_12b": replace(GEMMA4_DENSE, unified=True),
    "gemma4_26b": replace(GEMMA4_DENSE, heads=8, kv_heads=4, full_kv_heads=2, **MIXTURE),
    "gpt_oss": GPT_OSS,
    "gpt_oss_mxfp4": replace(GPT_OSS, mxfp4=True),
    "lfm2": LFM2,
    "lfm2moe": replace(LFM2, arch="lfm2moe", attending=(1, 3), dense_layers=2, **MIXTURE),
}
LLAMA_CPP_CASES |= FAMILY_CASES
CASES |= LLAMA_CPP_CASES
CASES["gpt_oss_published_rope"] = GptOss(
    "gpt-oss", 96, 64, 2, 3, 1, 64, 288, experts=4, experts_used=2, query_gain=3.0
)
CASES["lfm2moe_plain_router"] = replace(CASES["lfm2moe"], layers=2, dense_layers=1, plain_router=True)
LENGTH = 300
KEPT_POSITIONS = [0, 1, 2, *range(9, LENGTH, 10)]
# Logits have a spread near 1. The f16 KV cache and the f16 of the references each move them by thousandths.
TOLERANCE = 0.02


def tolerance(shape: Shape) -> float:
    """The inputs of MXFP4 experts are rounded to eight bits, but not in transformers."""
    return 5 * TOLERANCE if isinstance(shape, GptOss) and shape.mxfp4 else TOLERANCE


def short_length(name: str) -> int:
    """Enough tokens to tell whether two files hold one model: past the window, or LongRoPE's switch."""
    return 48 if name in FAMILY_CASES else LENGTH


def published_layout(shape: Shape) -> Layout:
    return shape.layouts[0] if isinstance(shape, Family) else Layout(nested=shape.arch == "mistral3")


def gguf_variants(shape: Shape) -> dict[str, list[str] | None]:
    return shape.variants if isinstance(shape, Family) else {"usual": []}


def converter_s_record(name: str, variant: str = "usual") -> Path:
    return LLAMA_CPP_DIR / (f"{name}.json" if variant == "usual" else f"{name}.{variant}.json")


def other_layouts(name: str) -> list[Layout]:
    """The ways to save a case, besides the plain one, that must give the same logits."""
    if isinstance(shape := CASES[name], Family):
        return [layout for layout in shape.layouts if layout != PUBLISHED]
    nestings = (False, True) if shape.arch == "mistral3" else (False,)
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
    stored = shape.tensors("f32") if isinstance(shape, Family) else tensors(shape, "f32")
    return zlib.crc32(b"".join(tensor.data().tobytes() for tensor in stored))


def draft_checksum(shape: Qwen35) -> int:
    """Of the model's weights and its head's."""
    head = b"".join(tensor.data().tobytes() for tensor in shape.draft_tensors("f32"))
    return zlib.crc32(head, weights_checksum(shape))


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
