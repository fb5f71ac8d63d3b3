"""LFM2, dense (lfm2) or a mixture (lfm2moe): gated short convolutions, and attention between them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from support.families.family import (
    AnyTensor,
    Family,
    Gguf,
    HfTensor,
    arrange_experts,
    matrix,
    norm,
    renamed,
    small,
    without,
)
from support.hf_layout import NAMES, Layout, gather_rope_parameters

TAPS = 3
SIGMOID = 2  # as a value of expert_gating_func
HF_NAMES = NAMES | {
    "token_embd_norm": "model.embedding_norm",
    "attn_norm": "operator_norm",
    "attn_q_norm": "self_attn.q_layernorm",
    "attn_k_norm": "self_attn.k_layernorm",
    "attn_output": "self_attn.out_proj",
    "shortconv.in_proj": "conv.in_proj",
    "shortconv.conv": "conv.conv",
    "shortconv.out_proj": "conv.out_proj",
    "ffn_norm": "ffn_norm",
    "ffn_gate": "feed_forward.w1",
    "ffn_up": "feed_forward.w3",
    "ffn_down": "feed_forward.w2",
    "ffn_gate_inp": "feed_forward.gate",
    "exp_probs_b.bias": "feed_forward.expert_bias",
    "ffn_gate_exps": "feed_forward.experts.{}.w1",
    "ffn_up_exps": "feed_forward.experts.{}.w3",
    "ffn_down_exps": "feed_forward.experts.{}.w2",
}


@dataclass(frozen=True)
class Lfm2(Family):
    epsilon: float = 1e-5
    tied: bool = True
    attending: tuple[int, ...] = ()  # the other layers convolve
    dense_layers: int = 0  # of a mixture, the first so many
    plain_router: bool = False  # no bias, and weights that are scaled in place of renormalised

    hf_names = HF_NAMES

    @property
    def stated_ffn(self) -> int:
        """A dense model's config.json has this size. Two thirds of it, rounded up to 32, is the real one."""
        return self.ffn * 3 // 2 - 24

    @property
    def router_scale(self) -> float:
        return 1.5 if self.plain_router else 1.0

    def outer_tensors(self) -> Iterator[AnyTensor]:
        for tensor in super().outer_tensors():
            yield renamed(tensor, {"output_norm.weight": "token_embd_norm.weight"})

    def layer_tensors(self, layer: int) -> Iterator[AnyTensor]:
        block = f"blk.{layer}."
        yield from (norm(block + part, self.width) for part in ("attn_norm", "ffn_norm"))
        if layer in self.attending:
            yield from self.attention_matrices(block, self.head_size, self.kv_heads)
            yield norm(block + "attn_q_norm", self.head_size, mean=2.0)  # flat scores would hide mistakes
            yield norm(block + "attn_k_norm", self.head_size)
        else:
            yield matrix(block + "shortconv.in_proj.weight", 3 * self.width, self.width)
            yield small(block + "shortconv.conv.weight", self.width, TAPS, spread=TAPS**-0.5)
            yield matrix(block + "shortconv.out_proj.weight", self.width, self.width, gain=0.5)
        if self.experts and layer >= self.dense_layers:
            yield self.router(block)
            if not self.plain_router:
                yield small(block + "exp_probs_b.bias", self.experts, spread=0.125)
            yield from self.mlp_matrices(block, self.ffn, "_exps")
        else:
            yield from self.mlp_matrices(block, self.mlp_size)

    def own_keys(self) -> dict:
        keys = {
            "attention.head_count_kv": [self.kv_heads * (i in self.attending) for i in range(self.layers)],
            "attention.key_length": None,
            "attention.value_length": None,
            "shortconv.l_cache": TAPS,
            "vocab_size": self.vocab,
        }
        if self.experts:
            keys |= {"leading_dense_block_count": self.dense_layers, "expert_gating_func": SIGMOID}
        if self.plain_router:
            keys |= {"expert_weights_norm": False, "expert_weights_scale": self.router_scale}
        return keys

    def as_variant(self, file: Gguf, variant: str, recipe: str) -> Gguf:
        keys = file.keys | {"attention.key_length": self.head_size, "attention.value_length": self.head_size}
        keys["attention.head_count_kv"] = np.uint32(keys["attention.head_count_kv"])
        if self.experts:
            return file._replace(keys=keys | {"expert_weights_scale": 1.0})
        tensors = [
            renamed(tensor, {"token_embd_norm.weight": "output_norm.weight"}) for tensor in file.tensors
        ]
        return Gguf(self.arch, keys | {"feed_forward_length": self.stated_ffn}, tensors, "default")

    def hf_config(self, layout: Layout) -> dict:
        names = ("lfm2_moe", "Lfm2MoeForCausalLM") if self.experts else ("lfm2", "Lfm2ForCausalLM")
        config = without(self.usual_config(*names), "head_dim", "rms_norm_eps")
        config |= {"norm_eps": self.epsilon, "rope_theta": float(self.rope_base)}
        config |= {"conv_L_cache": TAPS, "conv_bias": False}
        if self.experts:
            config |= {"num_experts": self.experts, "num_experts_per_tok": self.experts_used}
            config |= {"moe_intermediate_size": self.ffn, "num_dense_layers": self.dense_layers}
            config |= dict.fromkeys(("norm_topk_prob", "use_expert_bias"), not self.plain_router)
            config["routed_scaling_factor"] = self.router_scale
        else:
            del config["intermediate_size"]
            config["intermediate_size" if layout.modern else "block_ff_dim"] = self.stated_ffn
            config |= {"block_auto_adjust_ff_dim": True, "block_ffn_dim_multiplier": 1.0}
            config |= {"block_multiple_of": 32, "full_attn_idxs": None if layout.modern else self.attending}
        if self.experts or layout.modern:
            kinds = ("conv", "full_attention")
            config["layer_types"] = [kinds[layer in self.attending] for layer in range(self.layers)]
        if layout.modern:
            gather_rope_parameters(config)
        elif self.tied:  # as it is by default
            del config["tie_word_embeddings"]
        return config

    def hf_values(self, part: str, values: np.ndarray) -> np.ndarray:
        return values[:, None] if part == "shortconv.conv.weight" else values

    def hf_tensors(self, recipe: str, layout: Layout) -> Iterator[HfTensor]:
        return arrange_experts(self.named_for_hf(self.tensors(recipe), recipe), stacked=layout.modern)
