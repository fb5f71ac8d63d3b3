"""A random model's config.json and tensors as transformers names and arranges them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from gguf import GGMLQuantizationType as Type

from support.shapes import NORM_EPSILON, Shape, tensors


class Layout(NamedTuple):
    """The ways in which one model may be saved. make_references.py checks them against transformers."""

    modern: bool = False  # transformers 5's rope_parameters and names of modules
    nested: bool = False  # as the text model of a multimodal checkpoint


PUBLISHED = Layout()
CLASSES = {
    "llama": ("llama", "LlamaForCausalLM"),
    "mistral": ("mistral", "MistralForCausalLM"),
    "qwen2": ("qwen2", "Qwen2ForCausalLM"),
    "qwen3": ("qwen3", "Qwen3ForCausalLM"),
    "qwen3moe": ("qwen3_moe", "Qwen3MoeForCausalLM"),
    "smollm3": ("smollm3", "SmolLM3ForCausalLM"),
    "granite": ("granite", "GraniteForCausalLM"),
    "granitemoe": ("granitemoe", "GraniteMoeForCausalLM"),
    "phi3": ("phi3", "Phi3ForCausalLM"),
    "mistral3": ("ministral3", "Ministral3ForCausalLM"),
}
NAMES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_qkv": "self_attn.qkv_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
    "ffn_gate_inp": "mlp.gate",
    "ffn_gate_exps": "mlp.experts.{}.gate_proj",
    "ffn_up_exps": "mlp.experts.{}.up_proj",
    "ffn_down_exps": "mlp.experts.{}.down_proj",
}
# Granite keeps a layer's experts in one tensor, with each one's gate above its up. As published, then modern.
GRANITE_NAMES = {
    "ffn_gate_inp": ("router.layer.weight", "router.weight"),
    "ffn_up_exps": ("input_linear.weight", "experts.gate_up_proj"),
    "ffn_down_exps": ("output_linear.weight", "experts.down_proj"),
}
VISION_WIDTH = 32
VISION_CONFIG = {
    "model_type": "pixtral",
    "hidden_size": VISION_WIDTH,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "head_dim": VISION_WIDTH,
    "image_size": 28,
    "patch_size": 14,
}


def rope_scaling(shape: Shape) -> dict:
    scaling = shape.rope_scaling
    if scaling.kind == "longrope":
        divisors = shape.longrope_divisors()
        return {"type": "longrope"} | {f"{name}_factor": values.tolist() for name, values in divisors.items()}
    rope = {"rope_type": scaling.kind, "factor": float(scaling.factor)}
    if scaling.kind != "linear":
        rope["original_max_position_embeddings"] = scaling.original_context
    if scaling.kind == "llama3":
        rope["low_freq_factor"] = scaling.low_frequency_factor
        rope["high_freq_factor"] = scaling.high_frequency_factor
    if shape.arch == "mistral3":
        rope |= {"beta_fast": 32.0, "beta_slow": 1.0, "mscale": 1.0, "mscale_all_dim": 1.0}
        rope["llama_4_scaling_beta"] = shape.position_scale
    return rope


def family_config(shape: Shape) -> dict:
    if shape.arch == "qwen3moe":
        config = {"num_experts": shape.experts, "num_experts_per_tok": shape.experts_used}
        return config | {"moe_intermediate_size": shape.ffn, "norm_topk_prob": True}
    if shape.arch == "smollm3":
        turning = [int((layer + 1) % 4 != 0) for layer in range(shape.layers)]
        return {"no_rope_layers": turning, "no_rope_layer_interval": 4, "pad_token_id": None}
    if shape.arch == "phi3":
        original = shape.rope_scaling.original_context if shape.rope_scaling else shape.context
        config = {"original_max_position_embeddings": original, "pad_token_id": None}
        return config | {"partial_rotary_factor": shape.rope_fraction}
    if shape.arch.startswith("granite"):
        scales = shape.scales
        config = {"embedding_multiplier": scales.embedding, "residual_multiplier": scales.residual}
        config |= {"attention_multiplier": scales.attention, "logits_scaling": scales.logit}
        if shape.experts:
            config |= {"num_local_experts": shape.experts, "num_experts_per_tok": shape.experts_used}
        return config
    return {}


def gather_rope_parameters(config: dict) -> None:
    rope = config["rope_parameters"] = config.pop("rope_scaling", {})
    rope.setdefault("rope_type", rope.get("type", "default"))
    rope["rope_theta"] = config.pop("rope_theta")
    if "partial_rotary_factor" in config:
        rope["partial_rotary_factor"] = config.pop("partial_rotary_factor")
    if rope["rope_type"] == "longrope":
        rope["original_max_position_embeddings"] = config["original_max_position_embeddings"]


def hf_config(shape: Shape, layout: Layout = PUBLISHED) -> dict:
    model_type, class_name = CLASSES[shape.arch]
    config = {
        "architectures": [class_name],
        "model_type": model_type,
        "hidden_size": shape.width,
        "intermediate_size": shape.ffn,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "head_dim": shape.head_size,
        "vocab_size": shape.vocab,
        "hidden_act": "silu",
        "max_position_embeddings": shape.context,
        "rms_norm_eps": NORM_EPSILON,
        "rope_theta": float(shape.rope_base),
        "sliding_window": None,
        "tie_word_embeddings": shape.tied,
        "bos_token_id": shape.vocab - 3,
        "eos_token_id": shape.vocab - 1,
    }
    if not shape.states_head_size:
        del config["head_dim"]
    if shape.qkv_bias:
        config["attention_bias"] = True
    config |= family_config(shape)
    if shape.rope_scaling:
        config["rope_scaling"] = rope_scaling(shape)
    if layout.modern or shape.arch == "mistral3":  # which was published after transformers 5
        gather_rope_parameters(config)
    if not layout.nested:
        return config
    del config["architectures"]
    outer = {"architectures": ["Mistral3ForConditionalGeneration"], "model_type": "mistral3"}
    return outer | {"tie_word_embeddings": shape.tied, "text_config": config, "vision_config": VISION_CONFIG}


def text_tensors(shape: Shape, recipe: str, layout: Layout) -> Iterator[tuple[str, Type, np.ndarray]]:
    gates = None
    for tensor in tensors(shape, recipe):
        *block, part, suffix = tensor.name.split(".")
        layer = f"model.layers.{block[1]}." if block else ""
        module = "mlp.gate_up_proj" if (shape.arch, part) == ("phi3", "ffn_up") else NAMES[part]
        name, values = f"{layer}{module}.{suffix}", tensor.values()
        if shape.has_adjacent_rope_pairs and part in ("attn_q", "attn_k"):  # from (2i, 2i+1) to (i, i+d/2)
            pairs = values.reshape(-1, shape.head_size // 2, 2, *tensor.dims[1:])
            values = pairs.swapaxes(1, 2).reshape(tensor.dims)
        if shape.arch == "granitemoe" and part == "ffn_gate_exps":
            gates = values
        elif shape.arch == "granitemoe" and part in GRANITE_NAMES:
            values = np.concatenate([gates, values], axis=1) if part == "ffn_up_exps" else values
            yield f"{layer}block_sparse_moe.{GRANITE_NAMES[part][layout.modern]}", tensor.kind, values
        elif values.ndim == 3:
            yield from ((name.format(expert), tensor.kind, rows) for expert, rows in enumerate(values))
        else:
            yield name, tensor.kind, values


def hf_tensors(
    shape: Shape, recipe: str, layout: Layout = PUBLISHED
) -> Iterator[tuple[str, Type, np.ndarray]]:
    for name, kind, values in text_tensors(shape, recipe, layout):
        if layout.nested:
            name = (
                name.replace("model.", "model.language_model.") if layout.modern else f"language_model.{name}"
            )
        yield name, kind, values
    if layout.nested:  # a sample of the towers, one of them with four dimensions
        towers = {
            "vision_tower.patch_conv.weight": (VISION_WIDTH, 3, 14, 14),
            "vision_tower.transformer.layers.0.attention.q_proj.weight": (VISION_WIDTH, VISION_WIDTH),
            "multi_modal_projector.linear_1.weight": (shape.width, VISION_WIDTH),
        }
        for name, dims in towers.items():
            yield "model." * layout.modern + name, Type.F32, np.ones(dims, np.float32)
