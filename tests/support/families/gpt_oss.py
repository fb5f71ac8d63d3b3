"""gpt-oss: attention with sinks and a window on even layers, and experts with biases and a clamped SwiGLU."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from gguf import GGMLQuantizationType as Type

from support.families.family import AnyTensor, Family, Gguf, HfTensor, norm, renamed, small, without
from support.hf_layout import NAMES, Layout, gather_rope_parameters
from support.shapes import RopeScaling, Tensor

OLLAMA_NAMES = {
    "attn_output.weight": "attn_out.weight",
    "attn_output.bias": "attn_out.bias",
    "attn_sinks.weight": "attn_sinks",
    "post_attention_norm.weight": "ffn_norm.weight",
}
GAIN = 4  # of the gate and up matrices, so that some of their outputs pass the clamp at 7


class Mxfp4(Tensor):
    """Blocks of 17 bytes: a power of two, then 32 weights of four bits, whose spread is near 3."""

    def data(self) -> np.ndarray:
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        blocks = rng.integers(0, 256, (math.prod(self.dims) // 32, 17), dtype=np.uint8)
        blocks[:, 0] = blocks[:, 0] % 2 + math.floor(127 + math.log2(self.gain * self.dims[-1] ** -0.5 / 3))
        return blocks.reshape(*self.dims[:-1], -1)


def mxfp4_for_hf(data: np.ndarray) -> dict[str, np.ndarray]:
    """A byte holds columns j and j + 16 in GGUF, and neighbours in transformers."""
    blocks = data.reshape(*data.shape[:2], -1, 17)
    codes = np.concatenate([blocks[..., 1:] & 15, blocks[..., 1:] >> 4], axis=-1)
    return {"blocks": codes[..., ::2] | codes[..., 1::2] << 4, "scales": blocks[..., 0]}


def interleaved(gate: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Each is [experts][rows]..."""
    return np.stack([gate, up], axis=2).reshape(len(gate), -1, *gate.shape[2:])


@dataclass(frozen=True)
class GptOss(Family):
    epsilon: float = 1e-5
    context: int = 131072
    rope_base: int = 150000
    rope_scaling: RopeScaling = RopeScaling("yarn", 32, 4096)
    window: int = 128
    mxfp4: bool = False  # the experts' type, whatever the recipe

    hf_names = NAMES | {
        "attn_sinks.weight": "self_attn.sinks",
        "post_attention_norm": "post_attention_layernorm",
        "ffn_gate_inp": "mlp.router",
    }

    @property
    def mlp_size(self) -> int:
        return self.ffn

    def layer_tensors(self, layer: int) -> Iterator[AnyTensor]:
        block = f"blk.{layer}."
        yield from (norm(block + part, self.width) for part in ("attn_norm", "post_attention_norm"))
        yield small(block + "attn_sinks.weight", self.heads, mean=2.0, spread=1.5)
        query, *others = self.attention_matrices(block, self.head_size, self.kv_heads)
        for tensor in (query._replace(gain=self.query_gain), *others, self.router(block)):
            yield from (tensor, small(tensor.name.replace("weight", "bias"), tensor.dims[0]))
        for tensor in self.mlp_matrices(block, self.ffn, "_exps"):
            gain, spread = (1 / 8, 0.25) if "down" in tensor.name else (GAIN, 1.0)
            yield (
                Mxfp4(tensor.name, Type.MXFP4, tensor.dims, gain)
                if self.mxfp4
                else tensor._replace(gain=gain)
            )
            yield small(tensor.name.replace("weight", "bias"), *tensor.dims[:2], spread=spread)

    def own_keys(self) -> dict:
        return {
            "attention.sliding_window": self.window,
            "rope.scaling.original_context_length": self.rope_scaling.original_context,
            "rope.scaling.yarn_beta_fast": 32.0,
            "rope.scaling.yarn_beta_slow": 1.0,
        }

    def as_variant(self, file: Gguf, variant: str, recipe: str) -> Gguf:
        implied = ("type", "yarn_beta_fast", "yarn_beta_slow")
        keys = without(file.keys, "expert_feed_forward_length", *(f"rope.scaling.{key}" for key in implied))
        return Gguf("gptoss", keys, [renamed(tensor, OLLAMA_NAMES) for tensor in file.tensors], "default")

    def hf_config(self, layout: Layout) -> dict:
        original = self.rope_scaling.original_context
        config = self.usual_config("gpt_oss", "GptOssForCausalLM") | {
            "attention_bias": True,
            "experts_per_token": self.experts_used,
            "hidden_act": "silu",
            "initial_context_length": original,
            "layer_types": [("sliding_attention", "full_attention")[i % 2] for i in range(self.layers)],
            "num_experts_per_tok": self.experts_used,
            "num_local_experts": self.experts,
            "rope_scaling": {
                "rope_type": "yarn",
                "factor": float(self.rope_scaling.factor),
                "original_max_position_embeddings": original,
                "beta_fast": 32.0,
                "beta_slow": 1.0,
                "truncate": False,
            },
            "rope_theta": self.rope_base,
            "sliding_window": self.window,
            "swiglu_limit": 7.0,
        }
        if self.mxfp4:
            kept = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]
            config["quantization_config"] = {"quant_method": "mxfp4", "modules_to_not_convert": kept}
        if layout.modern:
            gather_rope_parameters(config)
        return config

    def hf_experts(self, stored: dict[str, AnyTensor], layer: int, recipe: str) -> Iterator[HfTensor]:
        kind = Type[recipe.upper()]
        for module, parts in {"gate_up_proj": ("gate", "up"), "down_proj": ("down",)}.items():
            name = f"model.layers.{layer}.mlp.experts.{module}"
            join = interleaved if len(parts) == 2 else np.asarray
            weights, biases = (
                [stored[f"blk.{layer}.ffn_{part}_exps.{suffix}"] for part in parts]
                for suffix in ("weight", "bias")
            )
            yield f"{name}_bias", kind, join(*(bias.values() for bias in biases))
            if self.mxfp4:
                for suffix, data in mxfp4_for_hf(join(*(weight.data() for weight in weights))).items():
                    yield f"{name}_{suffix}", Type.MXFP4, data
            else:  # [experts][columns][rows]
                yield name, kind, join(*(weight.values() for weight in weights)).swapaxes(1, 2)

    def hf_tensors(self, recipe: str, layout: Layout) -> Iterator[HfTensor]:
        stored = {tensor.name: tensor for tensor in self.tensors(recipe)}
        others = [tensor for name, tensor in stored.items() if "_exps" not in name]
        yield from ((name, *rest) for name, rest in self.named_for_hf(others, recipe).items())
        for layer in range(self.layers):
            yield from self.hf_experts(stored, layer, recipe)


SHAPES = {
    "gpt-oss-20b": GptOss(
        "gpt-oss", 2880, 2880, 24, 64, 8, 64, 201088, experts=32, experts_used=4, mxfp4=True
    )
}
