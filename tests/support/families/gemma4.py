"""Gemma 4: per-layer embeddings and shared KV (E2B, E4B), or K as V (the others), with experts in the 26B."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from support.families.family import (
    AnyTensor,
    Gguf,
    Given,
    HfTensor,
    floats,
    matrix,
    nested,
    norm,
    renamed,
    small,
    with_ollama_s_vision,
)
from support.families.gemma3 import BLOCK_NORMS, Gemma
from support.hf_layout import Layout

HF_NAMES = Gemma.hf_names | {
    "layer_output_scale.weight": "layer_scalar",
    "per_layer_token_embd": "model.embed_tokens_per_layer",
    "per_layer_model_proj": "model.per_layer_model_projection",
    "per_layer_proj_norm": "model.per_layer_projection_norm",
    "inp_gate": "per_layer_input_gate",
    "proj": "per_layer_projection",
    "post_norm": "post_per_layer_input_norm",
    "ffn_gate_inp": "router.proj",
    "ffn_gate_inp.scale": "router.scale",
    "ffn_down_exps.scale": "router.per_expert_scale",
    "ffn_gate_up_exps.weight": "experts.gate_up_proj",
    "ffn_down_exps.weight": "experts.down_proj",
    "post_ffw_norm_1": "post_feedforward_layernorm_1",
    "pre_ffw_norm_2": "pre_feedforward_layernorm_2",
    "post_ffw_norm_2": "post_feedforward_layernorm_2",
}
STILL = 1e30  # the divisor of a RoPE pair that does not turn
TOWER_CONFIG = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
VISION_CONFIG = TOWER_CONFIG | {
    "model_type": "gemma4_vision",
    "intermediate_size": 32,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "position_embedding_size": 16,
}
AUDIO_CONFIG = TOWER_CONFIG | {"model_type": "gemma4_audio", "output_proj_dims": 32}
UNIFIED_VISION_CONFIG = {
    "model_type": "gemma4_unified_vision",
    "patch_size": 4,
    "mm_embed_dim": 32,
    "output_proj_dims": 32,
}


@dataclass(frozen=True)
class Gemma4(Gemma):
    rope_fraction: float = 0.25  # of a full layer's pairs, those that turn
    full_head_size: int = 512
    full_kv_heads: int = 0  # if given, the full layers have so many, and take K as V
    sharing_layers: int = 0  # the last so many read an earlier layer's KV
    doubled_ffn: bool = False  # in those layers
    layer_embedding: int = 0
    logit_cap: float = 30.0
    unified: bool = False  # the 12B, which has its own classes in transformers

    hf_names = HF_NAMES

    @property
    def layouts(self) -> list[Layout]:
        return [Layout(nested=True), Layout(), Layout(modern=True, nested=True)]

    @property
    def variants(self) -> dict[str, list[str] | None]:
        return super().variants | ({"trimmed": None} if self.sharing_layers else {})

    def shares(self, layer: int) -> bool:
        return layer >= self.layers - self.sharing_layers

    def kv_heads_of(self, layer: int) -> int:
        return self.kv_heads if self.windowed[layer] else self.full_kv_heads or self.kv_heads

    def mlp_size_of(self, layer: int) -> int:
        return self.mlp_size * (2 if self.doubled_ffn and self.shares(layer) else 1)

    def unused_tensors(self) -> set[str]:
        sharing = filter(self.shares, range(self.layers))
        return {f"blk.{layer}.attn_{part}.weight" for layer in sharing for part in ("k", "v", "k_norm")}

    def outer_tensors(self) -> Iterator[AnyTensor]:
        yield from super().outer_tensors()
        if size := self.layer_embedding:
            # With this gain the table's scaled rows are as large as the projection that is added to them.
            yield matrix("per_layer_token_embd.weight", self.vocab, self.layers * size, gain=self.layers**0.5)
            yield matrix("per_layer_model_proj.weight", self.layers * size, self.width)
            yield norm("per_layer_proj_norm", size)

    def expert_tensors(self, block: str) -> Iterator[AnyTensor]:
        yield self.router(block)
        yield small(
            block + "ffn_gate_inp.scale", self.width, mean=self.width**0.5, spread=self.width**0.5 / 4
        )
        yield matrix(block + "ffn_gate_up_exps.weight", self.experts, 2 * self.ffn, self.width)
        yield matrix(block + "ffn_down_exps.weight", self.experts, self.width, self.ffn)
        yield small(block + "ffn_down_exps.scale", self.experts, mean=1.0, spread=0.375)
        for part in ("post_ffw_norm_1", "pre_ffw_norm_2", "post_ffw_norm_2"):
            yield norm(block + part, self.width)

    def layer_tensors(self, layer: int) -> Iterator[AnyTensor]:
        block, windowed = f"blk.{layer}.", self.windowed[layer]
        head_size = self.head_size if windowed else self.full_head_size
        yield from (norm(block + part, self.width) for part in BLOCK_NORMS)
        yield norm(block + "attn_q_norm", head_size)
        # Scores are not scaled, so this norm keeps them small, as it does in the real models.
        yield norm(block + "attn_k_norm", head_size, mean=head_size**-0.5)
        rows = {"v": 0} if self.full_kv_heads and not windowed else {}
        yield from self.attention_matrices(block, head_size, self.kv_heads_of(layer), **rows)
        yield from self.mlp_matrices(block, self.mlp_size_of(layer))
        if self.experts:
            yield from self.expert_tensors(block)
        if self.layer_embedding:
            yield matrix(block + "inp_gate.weight", self.layer_embedding, self.width)
            yield matrix(block + "proj.weight", self.width, self.layer_embedding)
            yield norm(block + "post_norm", self.width)
        yield small(block + "layer_output_scale.weight", 1, mean=0.75, spread=0.125)

    def own_keys(self) -> dict:
        keys = super().own_keys() | {
            "attention.sliding_window_pattern": self.windowed,
            "attention.shared_kv_layers": self.sharing_layers,
            "embedding_length_per_layer_input": self.layer_embedding,
            "final_logit_softcapping": self.logit_cap,
        }
        for size in ("attention.key_length", "attention.value_length", "rope.dimension_count"):
            keys |= {size: self.full_head_size, f"{size}_swa": self.head_size}
        if self.doubled_ffn:
            keys["feed_forward_length"] = [self.mlp_size_of(layer) for layer in range(self.layers)]
        if self.full_kv_heads:
            keys["attention.head_count_kv"] = [self.kv_heads_of(layer) for layer in range(self.layers)]
        return keys

    def gguf(self, recipe: str, variant: str = "usual") -> Gguf:
        file, pairs = super().gguf(recipe, variant), self.full_head_size // 2
        divisors = np.where(np.arange(pairs) < int(pairs * self.rope_fraction), 1, STILL)
        return file._replace(tensors=[floats("rope_freqs.weight", divisors), *file.tensors])

    def trimmed(self, tensors: list[AnyTensor]) -> list[AnyTensor]:
        return [tensor for tensor in tensors if tensor.name not in self.unused_tensors()]

    def as_variant(self, file: Gguf, variant: str, recipe: str) -> Gguf:
        if variant == "trimmed":
            return file._replace(tensors=self.trimmed(file.tensors))
        tensors = [small("a.blk.0.attn_q.input_max", 1), small("model.vision_tower.std_bias", 32)]
        for tensor in file.tensors:
            if "gate_up_exps" not in tensor.name:
                tensors.append(renamed(tensor, {"ffn_down_exps.scale": "ffn_gate_inp.per_expert_scale"}))
                continue
            for part, half in zip(("gate", "up"), np.split(tensor.data(), 2, axis=1), strict=True):
                dims = (self.experts, self.ffn, self.width)
                tensors.append(Given(tensor.name.replace("gate_up", part), tensor.kind, dims, half.copy()))
        return with_ollama_s_vision(file._replace(keys=file.keys | {"audio.block_count": 1}, tensors=tensors))

    def hf_config(self, layout: Layout) -> dict:
        model_type, name = ("gemma4_unified", "Gemma4Unified") if self.unified else ("gemma4", "Gemma4")
        turning = {"rope_type": "proportional", "partial_rotary_factor": self.rope_fraction}
        config = self.usual_config(f"{model_type}_text", f"{name}ForCausalLM") | {
            "attention_k_eq_v": bool(self.full_kv_heads),
            "enable_moe_block": bool(self.experts),
            "final_logit_softcapping": self.logit_cap,
            "hidden_size_per_layer_input": self.layer_embedding,
            "layer_types": self.layer_types,
            "moe_intermediate_size": self.ffn if self.experts else None,
            "num_experts": self.experts or None,
            "num_kv_shared_layers": self.sharing_layers,
            "rope_parameters": {
                "full_attention": turning | {"rope_theta": float(self.rope_base)},
                "sliding_attention": {"rope_type": "default", "rope_theta": float(self.window_rope_base)},
            },
            "top_k_experts": self.experts_used or None,
            "use_bidirectional_attention": None if self.layer_embedding else "vision",
            "use_double_wide_mlp": self.doubled_ffn,
            "vocab_size_per_layer_input": self.vocab,
        }
        if layout.modern:
            full = {"head_dim": self.full_head_size}
            full |= {"num_key_value_heads": self.full_kv_heads} if self.full_kv_heads else {}
            digits = len(str(self.layers - 1))
            layers = range(self.period - 1, self.layers, self.period)
            config["per_layer_config"] = {f"{layer:0{digits}}": full for layer in layers}
        else:
            config["global_head_dim"] = self.full_head_size
            config["num_global_key_value_heads"] = self.full_kv_heads or None
        if not layout.nested:
            return config
        towers = {
            "vision_config": UNIFIED_VISION_CONFIG if self.unified else VISION_CONFIG,
            "audio_config": AUDIO_CONFIG if self.layer_embedding else None,
        }
        return self.nested_config(config, model_type, f"{name}ForConditionalGeneration", **towers)

    def hf_tensors(self, recipe: str, layout: Layout) -> Iterator[HfTensor]:
        tensors = self.trimmed(self.tensors(recipe)) if layout.modern else self.tensors(recipe)
        text = ((name, *rest) for name, rest in self.named_for_hf(tensors, recipe).items())
        tower = {"model.embed_vision.embedding_projection.weight": (self.width, 32)}
        if self.unified:
            tower["model.vision_embedder.pos_norm.weight"] = (32,)
        else:
            tower["model.vision_tower.encoder.layers.0.self_attn.q_proj.linear.weight"] = (32, 32)
        if self.layer_embedding:
            tower["model.embed_audio.embedding_projection.weight"] = (self.width, 32)
            tower["model.audio_tower.layers.0.self_attn.q_proj.input_max"] = ()
        return nested(text, tower) if layout.nested else text


E2B = Gemma4("gemma4", 1536, 6144, 35, 8, 1, 256, 262144, window=512, period=5)
A4B = Gemma4("gemma4", 2816, 704, 30, 16, 8, 256, 262144, context=262144, full_kv_heads=2)
SHAPES = {
    "gemma4-e2b": replace(E2B, sharing_layers=20, doubled_ffn=True, layer_embedding=256),
    "gemma4-26b-a4b": replace(A4B, dense_ffn=2112, experts=128, experts_used=8),
}
