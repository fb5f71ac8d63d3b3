"""For each family in support/families: the model as an engine would see it that got one thing wrong."""

import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from transformers_models import load_random

from support.families.family import Family
from support.families.gemma3 import LAYERS_OF_27B, Gemma, Gemma3
from support.families.gemma4 import Gemma4
from support.families.gpt_oss import GptOss
from support.families.lfm2 import Lfm2
from support.families.qwen35 import Qwen35
from support.hf_layout import Layout

Model = torch.nn.Module
Mistakes = Iterator[tuple[str, Model]]


def changed(right: Model, pattern: str, change: Callable[[torch.Tensor], torch.Tensor]) -> Model:
    model = copy.deepcopy(right)
    tensors = [tensor for name, tensor in model.state_dict().items() if re.search(pattern, name)]
    assert tensors, pattern
    for tensor in tensors:
        tensor.copy_(change(tensor))
    return model


def with_attribute(right: Model, name: str, change: Callable) -> Model:
    model = copy.deepcopy(right)
    modules = [module for module in model.modules() if hasattr(module, name)]
    assert modules, name
    for module in modules:
        setattr(module, name, change(getattr(module, name)))
    return model


def halves_swapped(rows: torch.Tensor) -> torch.Tensor:
    return rows.roll(rows.shape[-2] // 2, -2)


def neighbours_swapped(values: torch.Tensor, dim: int) -> torch.Tensor:
    return values.index_select(dim, torch.arange(values.shape[dim]) ^ 1)


def ignored_vectors(shape: Family, right: Model) -> Mistakes:
    """Each kind of norm, scale and bias, in all layers at once."""
    vectors = [name for name, tensor in right.state_dict().items() if tensor.ndim == 1 or "bias" in name]
    for pattern in sorted({re.sub(r"\.\d+\.", r".\\d+.", name) for name in vectors}):
        adds_one = isinstance(shape, Gemma3 | Qwen35) and "linear_attn" not in pattern
        is_added = re.search("bias|A_log|sinks", pattern)
        neutral = torch.zeros_like if adds_one or is_added else torch.ones_like
        yield pattern, changed(right, f"^{pattern}$", neutral)


def qwen35_mistakes(shape: Qwen35, right: Model) -> Mistakes:
    yield "RoPE on the whole head", load_random(replace(shape, rope_fraction=1.0))
    yield "no 1 added to norms", changed(right, "layernorm", lambda weight: weight - 1)
    yield "1 added to the delta net's norm", changed(right, "linear_attn.norm", lambda weight: weight + 1)
    yield "taps reversed", changed(right, "conv1d", lambda taps: taps.flip(-1))
    yield "no decay", changed(right, "A_log", lambda logs: logs - 30)
    yield "a short memory", changed(right, "A_log", lambda logs: logs.clamp(min=-2))
    yield "gate before query", changed(right, "q_proj", lambda rows: rows.roll(shape.head_size, 0))
    for part in ("in_proj_a", "in_proj_b", "in_proj_z"):
        yield (
            f"another head's {part}",
            changed(right, part, lambda rows: rows.roll(len(rows) // shape.value_heads, 0)),
        )
    if shape.value_heads > shape.key_heads:
        regrouped = changed(right, "out_proj", lambda rows: torch.from_numpy(shape.grouped(rows.numpy().T).T))
        yield "the other order of value heads", regrouped
    if shape.experts:
        yield "no gate on the shared expert", changed(right, "shared_expert_gate", torch.zeros_like)


def gemma_mistakes(shape: Gemma, right: Model) -> Mistakes:
    yield "the windows' RoPE base", load_random(replace(shape, window_rope_base=2 * shape.window_rope_base))
    yield "SiLU", load_random(shape, hidden_activation="silu")
    yield "no embedding scale", with_attribute(right, "embed_scale", torch.ones_like)


def gemma3_mistakes(shape: Gemma3, right: Model) -> Mistakes:
    yield "no 1 added to norms", changed(right, "layernorm", lambda weight: weight - 1)
    yield "full layers a layer early", load_random(replace(shape, period=shape.period - 1))
    if shape.layers == LAYERS_OF_27B:
        yield "the usual scale of scores", load_random(shape, query_pre_attn_scalar=shape.head_size)
    if shape.rope_scaling:
        rope = shape.hf_config(Layout(modern=True))["rope_parameters"]
        rope["sliding_attention"] |= {"rope_type": "linear", "factor": rope["full_attention"]["factor"]}
        yield "RoPE scaled in windows", load_random(shape, Layout(modern=True), rope_parameters=rope)


def gemma4_mistakes(shape: Gemma4, right: Model) -> Mistakes:
    yield "all pairs turn", load_random(replace(shape, rope_fraction=1.0))
    yield "no cap", load_random(shape, final_logit_softcapping=None)
    yield "scaled scores", with_attribute(right, "scaling", lambda _: shape.head_size**-0.5)
    yield "no norm on values", with_attribute(right, "v_norm", lambda _: torch.nn.Identity())
    if shape.sharing_layers:
        own = replace(shape, sharing_layers=0)
        model = load_random(own)
        for layer, source in zip(model.model.layers, right.model.layers, strict=True):
            layer.mlp = source.mlp
        yield "no sharing of KV", model
    if shape.layer_embedding:
        for part in ("embed_tokens_per_layer", "per_layer_model_projection"):
            yield f"no {part}", changed(right, part, torch.zeros_like)


def gpt_oss_mistakes(shape: GptOss, right: Model) -> Mistakes:
    yield "up before gate", changed(right, "gate_up_proj$", lambda columns: neighbours_swapped(columns, 2))
    if shape.mxfp4:
        yield "the other nibble first", changed(right, "down_proj$", lambda rows: neighbours_swapped(rows, 1))
        yield "twice the scale", changed(right, "down_proj$", lambda rows: 2 * rows)
        return
    yield "no sinks", changed(right, "sinks", lambda sinks: sinks - 100)
    yield "no clamp", with_attribute(right, "limit", lambda _: 1e9)
    yield "SiLU", with_attribute(right, "alpha", lambda _: 1.0)
    yield "windows on odd layers", load_random(shape, layer_types=right.config.layer_types[::-1])
    rope = shape.hf_config(Layout())["rope_scaling"]
    yield "YaRN's magnitude", load_random(shape, rope_scaling=rope | {"attention_factor": 1.0})
    if shape.rope_scaling == GptOss.rope_scaling:
        yield "YaRN's ramp on whole pairs", load_random(shape, rope_scaling=rope | {"truncate": True})


def lfm2_mistakes(shape: Lfm2, right: Model) -> Mistakes:
    yield "taps reversed", changed(right, r"conv\.conv", lambda taps: taps.flip(-1))
    yield "the thirds in another order", changed(right, "in_proj", lambda rows: rows.roll(shape.width, 0))
    if shape.experts:
        yield "renormalising or not", load_random(shape, norm_topk_prob=shape.plain_router)
    if shape.plain_router:
        yield "no scale on the experts", load_random(shape, routed_scaling_factor=1.0)


OWN_MISTAKES = {
    Qwen35: qwen35_mistakes,
    Gemma: gemma_mistakes,
    Gemma3: gemma3_mistakes,
    Gemma4: gemma4_mistakes,
    GptOss: gpt_oss_mistakes,
    Lfm2: lfm2_mistakes,
}


def mistakes(shape: Family, right: Model) -> Mistakes:
    for family, own in OWN_MISTAKES.items():
        if isinstance(shape, family):
            yield from own(shape, right)
    if isinstance(shape, GptOss) and shape.mxfp4:  # the rest is checked, more finely, without MXFP4
        return
    yield from ignored_vectors(shape, right)
    yield "RoPE base", load_random(replace(shape, rope_base=2 * shape.rope_base))
    if scaling := shape.rope_scaling:
        yield "RoPE factor", load_random(replace(shape, rope_scaling=replace(scaling, factor=2)))
    if isinstance(shape, Gemma | GptOss):
        for window in (shape.window - 1, shape.window + 1):
            yield f"a window of {window}", load_random(replace(shape, window=window))
    if shape.experts:
        yield "an expert too few", load_random(replace(shape, experts_used=shape.experts_used - 1))
    if shape.experts and not isinstance(shape, GptOss):
        yield "up before gate", changed(right, "gate_up_proj", halves_swapped)
