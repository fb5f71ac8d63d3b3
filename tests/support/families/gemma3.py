"""Gemma 3: norms before and after each block, and windowed layers between full ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from support.families.family import (
    AnyTensor,
    Family,
    Gguf,
    HfTensor,
    nested,
    norm,
    with_ollama_s_vision,
    without,
)
from support.hf_layout import NAMES, Layout

LAYERS_OF_27B = 62
BLOCK_NORMS = ("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")
# The published multimodal checkpoints leave these to transformers.
DEFAULTS = {
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "hidden_activation": "gelu_pytorch_tanh",
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "rope_local_base_freq": 1e4,
    "sliding_window_pattern": 6,
    "tie_word_embeddings": True,
    "attention_bias": False,
    "attn_logit_softcapping": None,
    "final_logit_softcapping": None,
}
VISION_CONFIG = {
    "model_type": "siglip_vision_model",
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "image_size": 64,
    "patch_size": 4,
    "vision_use_head": False,
}


@dataclass(frozen=True)
class Gemma(Family):
    """What Gemma 3 and 4 have in common."""

    tied: bool = True
    context: int = 131072
    rope_base: int = 10**6
    window_rope_base: int = 10**4
    window: int = 1024
    period: int = 6  # the last layer of so many has no window

    hf_names = NAMES | {
        "post_attention_norm": "post_attention_layernorm",
        "ffn_norm": "pre_feedforward_layernorm",
        "post_ffw_norm": "post_feedforward_layernorm",
    }

    @property
    def windowed(self) -> list[bool]:
        return [(layer + 1) % self.period != 0 for layer in range(self.layers)]

    @property
    def layer_types(self) -> list[str]:
        return ["sliding_attention" if windowed else "full_attention" for windowed in self.windowed]

    def own_keys(self) -> dict:
        return {"attention.sliding_window": self.window, "rope.freq_base_swa": float(self.window_rope_base)}

    def usual_config(self, model_type: str, class_name: str) -> dict:
        own = {
            "attention_bias": False,
            "hidden_activation": "gelu_pytorch_tanh",
            "sliding_window": self.window,
        }
        return super().usual_config(model_type, class_name) | own


@dataclass(frozen=True)
class Gemma3(Gemma):
    """With RoPE scaling it is like the 4B and larger, which are multimodal."""

    @property
    def layouts(self) -> list[Layout]:
        nestings = (True, False) if self.rope_scaling else (False,)
        return [Layout(modern, nested) for nested in nestings for modern in (False, True)]

    def layer_tensors(self, layer: int) -> Iterator[AnyTensor]:
        block = f"blk.{layer}."
        yield from (norm(block + part, self.width) for part in BLOCK_NORMS)
        yield norm(block + "attn_q_norm", self.head_size, mean=self.query_gain)
        yield norm(block + "attn_k_norm", self.head_size)
        yield from self.attention_matrices(block, self.head_size, self.kv_heads)
        yield from self.mlp_matrices(block, self.ffn)

    def as_variant(self, file: Gguf, variant: str, recipe: str) -> Gguf:
        keys = {name: value for name, value in file.keys.items() if not name.startswith("rope.")}
        if self.rope_scaling:
            keys = without(keys, "attention.layer_norm_rms_epsilon") | {"mm.tokens_per_image": 256}
            return with_ollama_s_vision(file._replace(keys=keys, extra_tokens=1))
        keys["rope.global.freq_base"] = float(self.rope_base)
        keys["rope.local.freq_base"] = float(self.window_rope_base)
        return file._replace(keys=keys | {"attention.sliding_window_pattern": self.windowed})

    def hf_config(self, layout: Layout) -> dict:
        config = self.usual_config("gemma3_text", "Gemma3ForCausalLM")
        config |= {"attn_logit_softcapping": None, "final_logit_softcapping": None}
        is_27b = self.layers == LAYERS_OF_27B
        config["query_pre_attn_scalar"] = self.width // self.heads if is_27b else self.head_size
        scaling = self.rope_scaling and {"rope_type": "linear", "factor": float(self.rope_scaling.factor)}
        if layout.modern:
            config |= {"_sliding_window_pattern": self.period, "layer_types": self.layer_types}
            config["rope_parameters"] = {
                "full_attention": (scaling or {"rope_type": "default"})
                | {"rope_theta": float(self.rope_base)},
                "sliding_attention": {"rope_type": "default", "rope_theta": float(self.window_rope_base)},
            }
        else:
            config |= {"rope_theta": self.rope_base, "rope_local_base_freq": self.window_rope_base}
            config |= {"rope_scaling": scaling, "sliding_window_pattern": self.period}
        if not layout.nested:
            return config
        outer = self.nested_config(
            config, "gemma3", "Gemma3ForConditionalGeneration", vision_config=VISION_CONFIG
        )
        if layout.modern:
            return outer
        implied = [name for name, value in DEFAULTS.items() if config[name] == value]
        return without(outer, *implied) | {"text_config": without(outer["text_config"], *implied)}

    def hf_values(self, part: str, values: np.ndarray) -> np.ndarray:
        return values - 1 if "norm" in part else values

    def hf_tensors(self, recipe: str, layout: Layout) -> Iterator[HfTensor]:
        text = super().hf_tensors(recipe, layout)
        if not layout.nested:
            return text
        vision = "model.vision_tower." if layout.modern else "model.vision_tower.vision_model."
        tower = {
            vision + "embeddings.patch_embedding.weight": (32, 3, 4, 4),
            vision + "encoder.layers.0.self_attn.q_proj.weight": (32, 32),
            "model.multi_modal_projector.mm_input_projection_weight": (32, self.width),
        }
        return ((name if layout.modern else as_published(name), *rest) for name, *rest in nested(text, tower))


def as_published(name: str) -> str:
    return name.removeprefix("model.").replace("language_model.", "language_model.model.")
