"""Qwen3.5, dense (qwen35) or a mixture (qwen35moe): gated delta nets, and gated attention between them."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from support.families.family import (
    AnyTensor,
    Family,
    Gguf,
    Given,
    HfTensor,
    arrange_experts,
    floats,
    matrix,
    nested,
    norm,
    renamed,
    small,
    with_ollama_s_vision,
    without,
)
from support.hf_layout import NAMES, Layout

TAPS = 4
HF_NAMES = NAMES | {
    "post_attention_norm": "post_attention_layernorm",
    "attn_qkv": "linear_attn.in_proj_qkv",
    "attn_gate": "linear_attn.in_proj_z",
    "ssm_alpha": "linear_attn.in_proj_a",
    "ssm_beta": "linear_attn.in_proj_b",
    "ssm_conv1d": "linear_attn.conv1d",
    "ssm_a": "linear_attn.A_log",
    "ssm_dt.bias": "linear_attn.dt_bias",
    "ssm_norm": "linear_attn.norm",
    "ssm_out": "linear_attn.out_proj",
    "ffn_gate_inp_shexp": "mlp.shared_expert_gate",
    "ffn_gate_shexp": "mlp.shared_expert.gate_proj",
    "ffn_up_shexp": "mlp.shared_expert.up_proj",
    "ffn_down_shexp": "mlp.shared_expert.down_proj",
}
# The tensors of the draft head that are outside its layer.
DRAFT_NAMES = {
    "nextn.eh_proj": "fc",
    "nextn.enorm": "pre_fc_norm_embedding",
    "nextn.hnorm": "pre_fc_norm_hidden",
    "nextn.shared_head_norm": "norm",
}
VISION_CONFIG = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 1, "patch_size": 4}
TOWER = {
    "model.visual.patch_embed.proj.weight": (32, 3, 2, 4, 4),
    "model.visual.blocks.0.attn.qkv.weight": (96, 32),
    "model.visual.merger.norm.weight": (32,),
}


def decay_rates(name: str, heads: int) -> Given:
    """-exp(A_log), for memories from one token to hundreds.

    Each is so near an f32 that every library's exp() rounds to it, and so every converter writes one file.
    """
    rates = np.exp(np.arange(-160, 16) / 32)
    rates = rates[np.abs(rates - rates.astype(np.float32)) < 0.1 * np.spacing(rates.astype(np.float32))]
    return floats(name, -np.random.default_rng(zlib.crc32(name.encode())).choice(rates, heads))


@dataclass(frozen=True)
class Qwen35(Family):
    rope_fraction: float = 0.25
    key_heads: int = 16  # these three are the delta net's
    value_heads: int = 16
    state_size: int = 128
    period: int = 4  # the last layer of so many attends

    hf_names = HF_NAMES | {name: f"draft.{hf_name}" for name, hf_name in DRAFT_NAMES.items()}

    @property
    def layouts(self) -> list[Layout]:
        """The experts are published stacked, and transformers saves them one by one."""
        return [Layout(nested=True), Layout(), *[Layout(modern=True, nested=True)] * bool(self.experts)]

    @property
    def variants(self) -> dict[str, list[str] | None]:
        return {"usual": ["--no-mtp"], "nextn": ["--fuse-gate-up-exps"], "ollama": None}

    @property
    def rope_sections(self) -> list[int]:
        return [(self.rope_size // 2 + extra) // 3 for extra in (2, 1, 0)]

    def attends(self, layer: int) -> bool:
        return (layer + 1) % self.period == 0 or layer == self.layers

    def delta_net(self, block: str) -> Iterator[AnyTensor]:
        values = self.value_heads * self.state_size
        channels = 2 * self.key_heads * self.state_size + values
        yield matrix(block + "attn_qkv.weight", channels, self.width)
        yield matrix(block + "attn_gate.weight", values, self.width)
        yield matrix(block + "ssm_alpha.weight", self.value_heads, self.width)
        yield matrix(block + "ssm_beta.weight", self.value_heads, self.width)
        yield small(block + "ssm_conv1d.weight", channels, TAPS, spread=TAPS**-0.5)
        yield decay_rates(block + "ssm_a", self.value_heads)
        yield small(block + "ssm_dt.bias", self.value_heads, spread=1.0)
        yield norm(block + "ssm_norm", self.state_size)
        yield matrix(block + "ssm_out.weight", self.width, values)

    def layer_tensors(self, layer: int) -> Iterator[AnyTensor]:
        block = f"blk.{layer}."
        yield norm(block + "attn_norm", self.width)
        if self.attends(layer):
            with_gates = 2 * self.heads * self.head_size
            yield from self.attention_matrices(block, self.head_size, self.kv_heads, q=with_gates)
            yield norm(block + "attn_q_norm", self.head_size, mean=2.5)  # flat scores would hide mistakes
            yield norm(block + "attn_k_norm", self.head_size)
        else:
            yield from self.delta_net(block)
        yield norm(block + "post_attention_norm", self.width)
        yield from self.mlp_matrices(block, self.mlp_size, "_shexp" if self.experts else "")
        if self.experts:
            yield small(block + "ffn_gate_inp_shexp.weight", 1, self.width, spread=self.width**-0.5)
            yield self.router(block)
            yield from self.mlp_matrices(block, self.ffn, "_exps")

    def draft_tensors(self, recipe: str) -> list[AnyTensor]:
        """The multi-token prediction head, as one more block."""
        block = f"blk.{self.layers}.nextn."
        own = [norm(block + part, self.width) for part in ("enorm", "hnorm", "shared_head_norm")]
        own.append(matrix(block + "eh_proj.weight", self.width, 2 * self.width))
        return self.typed([*self.layer_tensors(self.layers), *own], recipe)

    def own_keys(self) -> dict:
        keys = {
            "ssm.conv_kernel": TAPS,
            "ssm.state_size": self.state_size,
            "ssm.group_count": self.key_heads,
            "ssm.time_step_rank": self.value_heads,
            "ssm.inner_size": self.value_heads * self.state_size,
            "full_attention_interval": self.period,
            "rope.dimension_count": self.rope_size,
            "rope.dimension_sections": [*self.rope_sections, 0],
        }
        if self.experts:
            keys |= {"feed_forward_length": None, "expert_shared_feed_forward_length": self.dense_ffn}
        return keys

    def as_variant(self, file: Gguf, variant: str, recipe: str) -> Gguf:
        if variant == "nextn":
            keys = file.keys | {"block_count": self.layers + 1, "nextn_predict_layers": 1}
            return file._replace(keys=keys, tensors=fused(file.tensors + self.draft_tensors(recipe)))
        sections = ("mrope_sections", "rope.mrope_section", "rope.dimension_sections")
        keys = file.keys | dict.fromkeys(sections, self.rope_sections)
        keys |= {"rope.mrope_interleaved": True, "ssm.v_head_reordered": True, "image_token_id": 257}
        keys["feed_forward_length"] = 0 if self.experts else self.ffn
        kv_heads = [self.kv_heads * self.attends(layer) for layer in range(self.layers)]
        keys["attention.head_count_kv"] = np.uint32(kv_heads)
        tensors = [renamed(tensor, {"ssm_dt.bias": "ssm_dt"}) for tensor in file.tensors]
        for tensor in self.draft_tensors(recipe):
            part = tensor.name.split(".", 2)[2].removesuffix(".weight")
            name = f"mtp.{DRAFT_NAMES.get(part, f'layers.0.{part}')}.weight"
            tensors.append(renamed(tensor, {tensor.name: name}))
        return with_ollama_s_vision(file._replace(keys=keys, tensors=tensors))

    def hf_config(self, layout: Layout) -> dict:
        model_type, name = ("qwen3_5_moe", "Qwen3_5Moe") if self.experts else ("qwen3_5", "Qwen3_5")
        kinds = ("linear_attention", "full_attention")
        config = self.usual_config(f"{model_type}_text", f"{name}ForCausalLM") | {
            "attention_bias": False,
            "attn_output_gate": True,
            "full_attention_interval": self.period,
            "hidden_act": "silu",
            "layer_types": [kinds[self.attends(layer)] for layer in range(self.layers)],
            "linear_conv_kernel_dim": TAPS,
            "linear_key_head_dim": self.state_size,
            "linear_value_head_dim": self.state_size,
            "linear_num_key_heads": self.key_heads,
            "linear_num_value_heads": self.value_heads,
            "mamba_ssm_dtype": "float32",
            "mlp_only_layers": [],
            "mtp_num_hidden_layers": 1,
            "mtp_use_dedicated_embeddings": False,
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": self.rope_base,
                "partial_rotary_factor": self.rope_fraction,
                "mrope_interleaved": True,
                "mrope_section": self.rope_sections,
            },
        }
        if self.experts:
            config = without(config, "intermediate_size")
            config |= {"num_experts": self.experts, "num_experts_per_tok": self.experts_used}
            config |= {"moe_intermediate_size": self.ffn, "shared_expert_intermediate_size": self.dense_ffn}
        if not layout.nested:
            return config
        vision = VISION_CONFIG | {"model_type": model_type, "out_hidden_size": self.width}
        return self.nested_config(config, model_type, f"{name}ForConditionalGeneration", vision_config=vision)

    def grouped(self, rows: np.ndarray) -> np.ndarray:
        """Value heads, from taking the key heads in turn (GGUF) to lying together by key head."""
        return (
            rows.reshape(self.value_heads // self.key_heads, self.key_heads, -1)
            .swapaxes(0, 1)
            .reshape(rows.shape)
        )

    def hf_values(self, part: str, values: np.ndarray) -> np.ndarray:
        stem = part.split(".")[0]
        if stem in ("attn_qkv", "ssm_conv1d"):
            queries_and_keys, rest = np.split(values, [2 * self.key_heads * self.state_size])
            values = np.concatenate([queries_and_keys, self.grouped(rest)])
            return values[:, None] if stem == "ssm_conv1d" else values
        if stem in ("attn_gate", "ssm_alpha", "ssm_beta", "ssm_dt"):
            return self.grouped(values)
        if stem == "ssm_a":
            return self.grouped(np.round(32 * np.log(-values)) / 32)
        if stem == "ssm_out":
            return self.grouped(values.T).T
        return values - 1 if "norm" in part and stem != "ssm_norm" else values

    def hf_tensors(self, recipe: str, layout: Layout) -> Iterator[HfTensor]:
        text = arrange_experts(self.named_for_hf(self.tensors(recipe), recipe), stacked=not layout.modern)
        if not layout.nested:
            yield from text
            return
        yield from nested(text, TOWER)
        draft = arrange_experts(self.named_for_hf(self.draft_tensors(recipe), recipe), stacked=False)
        for name, kind, values in draft:
            part = name.split(".", 3)[3]
            yield f"mtp.layers.0.{part}".replace("layers.0.draft.", ""), kind, values


def fused(tensors: list[AnyTensor]) -> list[AnyTensor]:
    """Each expert's gate above its up, in one tensor, where they have one type."""
    named = {tensor.name: tensor for tensor in tensors}
    for name in [name for name in named if "gate_exps" in name]:
        gate, up = named[name], named[name.replace("gate", "up")]
        if gate.kind != up.kind:
            continue
        del named[name], named[up.name]
        experts, rows, columns = gate.dims
        both = np.concatenate([gate.data(), up.data()], axis=1)
        named[name] = Given(name.replace("gate", "gate_up"), gate.kind, (experts, 2 * rows, columns), both)
    return list(named.values())


SMALLEST = Qwen35("qwen35", 2048, 6144, 24, 8, 2, 256, 248320, tied=True, context=262144, rope_base=10**7)
LARGER = replace(SMALLEST, tied=False, heads=16, value_heads=32)
SHAPES = {
    "qwen3.5-2b": SMALLEST,
    "qwen3.5-9b": replace(LARGER, width=4096, ffn=12288, layers=32, kv_heads=4),
    "qwen3.5-35b-a3b": replace(
        LARGER, arch="qwen35moe", ffn=512, dense_ffn=512, layers=40, experts=256, experts_used=8
    ),
}
