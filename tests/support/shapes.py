"""Model dimensions, and the seeded random tensors that fill them, named and laid out as in GGUF."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class RopeScaling:
    kind: str  # llama3, linear, yarn or longrope
    factor: float
    original_context: int
    low_frequency_factor: float = 1.0  # these two are for llama3 only
    high_frequency_factor: float = 4.0


@dataclass(frozen=True)
class Scales:
    """Granite's. The first three multiply, and the last divides."""

    embedding: float = 12.0
    residual: float = 0.625
    attention: float = 0.25
    logit: float = 1.5


@dataclass(frozen=True)
class Shape:
    arch: str  # a key of hf_layout.CLASSES, or the GGUF name of a family in families/
    width: int
    ffn: int  # of one expert, in a mixture
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    vocab: int
    tied: bool = False
    experts: int = 0
    experts_used: int = 0
    qkv_bias: bool = False  # qwen2 has it regardless
    context: int = 32768
    rope_base: int = 500000
    rope_scaling: RopeScaling | None = None
    rope_fraction: float = 1.0  # phi3: how much of each head turns
    position_scale: float = 0.375  # mistral3: the weight of the logarithm that scales a query
    scales: Scales = Scales()  # granite and granitemoe

    @property
    def is_llama(self) -> bool:
        return self.arch in ("llama", "mistral")

    @property
    def has_adjacent_rope_pairs(self) -> bool:
        """In GGUF. In transformers, a pair is always half the turning part apart."""
        return not self.arch.startswith(("qwen", "phi"))

    @property
    def states_head_size(self) -> bool:
        """Otherwise its files leave it to be the width over the heads."""
        return not self.arch.startswith(("smollm3", "granite", "phi3"))

    @property
    def rope_size(self) -> int:
        return int(self.head_size * self.rope_fraction)

    def longrope_divisors(self) -> dict[str, np.ndarray]:
        pairs = np.arange(self.rope_size // 2, dtype=np.float32)
        return {"long": 1 + pairs / 2, "short": 1 + pairs / 8}


SHAPES = {
    "tiny": Shape("llama", 256, 768, 2, 8, 4, 32, 512),
    "tiny-qwen2": Shape("qwen2", 256, 512, 2, 8, 2, 32, 512),
    "tiny-qwen3": Shape("qwen3", 256, 512, 2, 8, 4, 64, 512, tied=True),
    "tiny-qwen3moe": Shape("qwen3moe", 256, 256, 2, 8, 2, 32, 512, experts=8, experts_used=3),
    "llama-1b": Shape("llama", 2048, 8192, 16, 32, 8, 64, 128256, tied=True),
    "llama-8b": Shape("llama", 4096, 14336, 32, 32, 8, 128, 128256),
    "qwen2-1.5b": Shape("qwen2", 1536, 8960, 28, 12, 2, 128, 151936),
    "qwen2-32b": Shape("qwen2", 5120, 27648, 64, 40, 8, 128, 152064),
    "qwen3-0.6b": Shape("qwen3", 1024, 3072, 28, 16, 8, 128, 151936, tied=True),
    "qwen3-30b-a3b": Shape("qwen3moe", 2048, 768, 48, 32, 4, 128, 151936, experts=128, experts_used=8),
}

FLOAT_TYPES = (Type.F32, Type.F16, Type.BF16)
# For each block type: the byte offset of each f16 scale, and the value that gives weights a spread near 1.
BLOCK_SCALES = {
    Type.Q8_0: [(0, 1 / 74)],
    Type.Q4_0: [(0, 1 / 4.6)],
    Type.Q4_1: [(0, 1 / 4.6), (2, -7.5 / 4.6)],
    Type.Q5_0: [(0, 1 / 9.2)],
    Type.Q5_1: [(0, 1 / 9.2), (2, -15.5 / 9.2)],
    Type.Q2_K: [(80, 1 / 13.9), (82, 1.5 / 13.9)],
    Type.Q3_K: [(108, 1 / 43.4)],
    Type.Q4_K: [(0, 1 / 260), (2, 7.5 / 260)],
    Type.Q5_K: [(0, 1 / 527), (2, 15.5 / 527)],
    Type.Q6_K: [(208, 1 / 1370)],
    Type.IQ4_NL: [(0, 1 / 68)],
    Type.IQ4_XS: [(0, 1 / 1250)],
}
MIXED_TYPES = (*FLOAT_TYPES, *BLOCK_SCALES)  # the release tests hold the logits of models with just these
BLOCK_SCALES |= {
    Type.IQ3_S: [(0, 1 / 141)],
    Type.IQ3_XXS: [(0, 1 / 142)],
    Type.IQ2_S: [(0, 1 / 56)],
    Type.IQ2_XS: [(0, 1 / 56)],
    Type.IQ2_XXS: [(0, 1 / 53)],
    Type.IQ1_M: [],  # Tensor.data sets the scales of this and MXFP4
    Type.IQ1_S: [(0, 1 / 7.2)],
    Type.MXFP4: [],
}
WEIGHT_TYPES = {kind.name.lower(): kind for kind in (*FLOAT_TYPES, *BLOCK_SCALES)}
# The first three mix types as llama.cpp does; mixed takes each of MIXED_TYPES in turn, one matrix each.
RECIPES = ("q4_k_m", "iq3_m", "iq4_xs_mix", "mixed", *WEIGHT_TYPES)


class Tensor(NamedTuple):
    name: str
    kind: Type
    dims: tuple[int, ...]  # row length last
    gain: float = 1.0  # the spread of a matrix's outputs, for inputs whose spread is 1

    def data(self) -> np.ndarray:
        """The bytes that a file stores, decided by the name, type and size alone."""
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        spread = self.gain * self.dims[-1] ** -0.5
        if self.kind in FLOAT_TYPES:
            values = rng.standard_normal(self.dims, dtype=np.float32)
            # Norms and biases are far enough from 1 and 0 for a test to notice one that is left out.
            values *= 0.25 if len(self.dims) == 1 else spread
            values += "norm" in self.name
            return gguf.quantize(values, self.kind)
        per_block, size = gguf.GGML_QUANT_SIZES[self.kind]
        count = math.prod(self.dims) // per_block
        blocks = rng.integers(0, 256, (count, size), dtype=np.uint8)
        factor = rng.uniform(0.5, 1.5, (count, 1)) * rng.choice([-1, 1], (count, 1)) * spread
        for offset, unit in BLOCK_SCALES[self.kind]:
            blocks[:, offset : offset + 2] = (factor * unit).astype(np.float16).view(np.uint8)
        if self.kind == Type.MXFP4:  # a power of two
            blocks[:, :1] = 128 + np.round(np.log2(abs(factor) / 5.8))
        if self.kind == Type.IQ1_M:  # an f16, spread over the high nibbles of four bytes
            nibbles = (factor / 7.2).astype(np.float16).view(np.uint16) >> np.arange(0, 16, 4) & 15
            blocks[:, 49::2] = blocks[:, 49::2] & 15 | nibbles << 4
        return blocks.reshape(*self.dims[:-1], -1)

    def values(self) -> np.ndarray:
        return gguf.dequantize(self.data(), self.kind).astype(np.float32, copy=False)


def layout(shape: Shape) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Every tensor's name and dimensions, in the order of distributed-llama's files."""
    queries, keys = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
    yield "token_embd.weight", (shape.vocab, shape.width)
    for layer in range(shape.layers):
        block = f"blk.{layer}."
        fused = shape.arch == "phi3"
        parts = {"qkv": queries + 2 * keys} if fused else {"q": queries, "k": keys, "v": keys}
        for part, rows in parts.items():
            yield f"{block}attn_{part}.weight", (rows, shape.width)
            if shape.qkv_bias or shape.arch == "qwen2":
                yield f"{block}attn_{part}.bias", (rows,)
        yield block + "attn_output.weight", (shape.width, queries)
        stack, suffix = ((shape.experts,), "_exps") if shape.experts else ((), "")
        if shape.experts:
            yield block + "ffn_gate_inp.weight", (shape.experts, shape.width)
        if not fused:
            yield f"{block}ffn_gate{suffix}.weight", (*stack, shape.ffn, shape.width)
        yield f"{block}ffn_down{suffix}.weight", (*stack, shape.width, shape.ffn)
        yield f"{block}ffn_up{suffix}.weight", (*stack, 2 * shape.ffn if fused else shape.ffn, shape.width)
        if shape.arch.startswith("qwen3"):
            yield block + "attn_q_norm.weight", (shape.head_size,)
            yield block + "attn_k_norm.weight", (shape.head_size,)
        yield block + "attn_norm.weight", (shape.width,)
        yield block + "ffn_norm.weight", (shape.width,)
    yield "output_norm.weight", (shape.width,)
    if not shape.tied:
        yield "output.weight", (shape.vocab, shape.width)


def q4_k_m_type(shape: Shape, name: str) -> Type:
    if name == ("token_embd.weight" if shape.tied else "output.weight"):
        return Type.Q6_K
    if "attn_v" in name or "ffn_down" in name:
        layer, eighth = int(name.split(".")[1]), shape.layers // 8
        if layer < eighth or layer >= 7 * shape.layers // 8 or (layer - eighth) % 3 == 2:
            return Type.Q6_K
    return Type.Q4_K


def iq_mix_type(shape: Shape, recipe: str, name: str) -> Type:
    """For a dense model with four query heads or more to a KV head, and with an importance matrix."""
    if name == ("token_embd.weight" if shape.tied else "output.weight"):
        return Type.Q6_K
    if recipe == "iq4_xs_mix":
        return Type.Q5_K if "attn_v" in name else Type.IQ4_XS
    is_early_down = "ffn_down" in name and int(name.split(".")[1]) < shape.layers // 8
    return Type.Q4_K if is_early_down or "attn_v" in name or "attn_output" in name else Type.IQ3_S


def matrix_type(shape: Shape, recipe: str, name: str, columns: int, index: int) -> Type:
    fitting = [kind for kind in WEIGHT_TYPES.values() if columns % gguf.GGML_QUANT_SIZES[kind][0] == 0]
    if recipe == "mixed":
        fitting = [kind for kind in fitting if kind in MIXED_TYPES]
        # A stride of 4 gives matrices that share an input both float and quantised types.
        kind = fitting[4 * index % len(fitting)]
    elif recipe == "q4_k_m":
        kind = q4_k_m_type(shape, name)
        if kind not in fitting:  # llama.cpp's stand-ins for rows that are not whole K-quant blocks
            kind = {Type.Q4_K: Type.Q5_0, Type.Q6_K: Type.Q8_0}[kind]
    elif recipe in ("iq3_m", "iq4_xs_mix"):
        kind = iq_mix_type(shape, recipe, name)
    else:
        kind = WEIGHT_TYPES[recipe]
    if kind not in fitting:
        raise ValueError(f"the rows of {name}, {columns} long, are not whole {kind.name} blocks")
    return kind


def tensors(shape: Shape, recipe: str) -> Iterator[Tensor]:
    matrices = 0
    for name, dims in layout(shape):
        if len(dims) == 1 or "gate_inp" in name:
            yield Tensor(name, Type.F32, dims)
        else:
            yield Tensor(name, matrix_type(shape, recipe, name, dims[-1], matrices), dims)
            matrices += 1
