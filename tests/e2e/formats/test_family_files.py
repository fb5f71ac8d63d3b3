"""In Qwen3.5, Gemma, gpt-oss and LFM2, what would change the result is refused, and towers are skipped."""

import json
import re

import pytest
from gguf import GGMLQuantizationType as Type

from support.families.family import small, without
from support.random_model import write_family_gguf, write_hf, write_safetensors
from support.same_bits_models import FAMILIES

SHAPES = {name.split("-")[0]: shape for name, (shape, _) in FAMILIES.items()}
SKIPPING = re.compile(r"text model only, and skipping (\d+) tensors for images or audio")


def refusal(programs, model) -> str:
    process = programs.run("convert", "--model", model, "--output", programs.folder / "out.gguf", check=False)
    assert process.returncode == 1
    return process.stderr


def write_changed_gguf(folder, name, change):
    shape = SHAPES[name]
    return write_family_gguf(folder / "m.gguf", shape, change(shape.gguf("q4_0")))


def write_changed_folder(folder, name, keys=None, change=lambda named: named):
    shape = SHAPES[name]
    layout = shape.layouts[0]
    config = json.loads((write_hf(folder, shape, "f16", layout=layout) / "config.json").read_text())
    changed = config if "model_type" in (keys or {}) else config.get("text_config", config)
    changed.update(keys or {})
    (folder / "config.json").write_text(json.dumps(config))
    named = {tensor: rest for tensor, *rest in shape.hf_tensors("f16", layout)}
    write_safetensors(folder / "model.safetensors", ((key, *rest) for key, rest in change(named).items()))
    return folder


@pytest.mark.parametrize(
    ("name", "architecture"),
    [("qwen35", "qwen3next"), ("gemma3", "gemma3n"), ("gemma4_e2b", "gemma4-assistant"), ("lfm2", "lfm3")],
)
def test_another_variant_is_refused(programs, tmp_path, name, architecture):
    model = write_changed_gguf(tmp_path, name, lambda file: file._replace(architecture=architecture))
    assert f"the architecture '{architecture}' is not supported" in refusal(programs, model)


@pytest.mark.parametrize(
    ("name", "key", "value", "words"),
    [
        ("qwen35", "ssm.v_head_reordered", False, "qwen35.ssm.v_head_reordered"),
        ("qwen35moe", "expert_group_count", 2, "expert_group_count"),
        ("gemma3", "attention.causal", False, "gemma3.attention.causal"),
        ("gemma3", "attention.sliding_window_pattern", [True, False], "sliding_window_pattern"),
        ("gemma4_e2b", "attention.value_length_swa", 64, "gemma4.attention.value_length_swa"),
        ("gemma4_e2b", "attention.shared_kv_layers", 4, "keys and values"),
        ("gpt_oss", "rope.freq_base_swa", 1e4, "rope.freq_base_swa"),
        ("gpt_oss", "rope.dimension_count", 16, "partial rotary"),
        ("lfm2", "attention.sliding_window", 30, "lfm2.attention.sliding_window"),
        ("lfm2moe", "expert_gating_func", 1, "lfm2moe.expert_gating_func"),
    ],
)
def test_a_key_of_a_gguf_is_refused(programs, tmp_path, name, key, value, words):
    model = write_changed_gguf(tmp_path, name, lambda file: file._replace(keys=file.keys | {key: value}))
    assert words in refusal(programs, model)


@pytest.mark.parametrize(
    ("name", "key", "value", "words"),
    [
        ("qwen35", "attn_output_gate", False, "attn_output_gate"),
        ("qwen35", "layer_types", ["sparse_attention", "full_attention"], "'sparse_attention'"),
        ("qwen35moe", "mlp_only_layers", [0], "mlp_only_layers"),
        ("gemma3", "model_type", "gemma3n", "'gemma3n' is not supported"),
        ("gemma3", "attn_logit_softcapping", 50.0, "attn_logit_softcapping"),
        ("gemma3", "use_bidirectional_attention", True, "use_bidirectional_attention"),
        ("gemma4_12b", "use_bidirectional_attention", "all", "use_bidirectional_attention"),
        ("gemma4_12b", "hidden_activation", "gelu", "activation 'gelu'"),
        (
            "gemma4_12b",
            "rope_parameters",
            {"sliding_attention": {"rope_type": "linear"}},
            "scaled or partial",
        ),
        ("gpt_oss", "swiglu_limit", 10.0, "swiglu_limit"),
        ("gpt_oss", "swiglu_alpha", 1.0, "swiglu_alpha"),
        ("gpt_oss", "rope_scaling", None, "rope_scaling"),
        ("gpt_oss", "quantization_config", {"quant_method": "fp8"}, "'fp8'"),
        ("lfm2", "layer_types", ["conv", "sliding_attention"], "'sliding_attention'"),
    ],
)
def test_a_key_of_config_json_is_refused(programs, tmp_path, name, key, value, words):
    assert words in refusal(programs, write_changed_folder(tmp_path, name, {key: value}))


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("qwen35", "blk.0.ssm_conv1d.bias"),
        ("qwen35moe", "blk.1.ffn_down_exps.scale"),
        ("gemma3", "dense_2.weight"),
        ("gemma4_26b", "blk.1.attn_sinks.weight"),
        ("gpt_oss", "blk.1.attn_q_norm.weight"),
        ("gpt_oss", "blk.0.ffn_gate_up_exps.weight"),
        ("lfm2", "blk.0.shortconv.conv.bias"),
    ],
)
def test_an_extra_tensor_of_a_gguf_is_refused(programs, tmp_path, name, tensor):
    extra = small(tensor, 32)
    model = write_changed_gguf(tmp_path, name, lambda file: file._replace(tensors=[*file.tensors, extra]))
    assert f"'{tensor}'" in refusal(programs, model)


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("qwen35", "blk.0.ssm_a"),
        ("gemma4_e2b", "blk.1.layer_output_scale.weight"),
        ("gemma4_e2b", "rope_freqs.weight"),
        ("gemma4_26b", "blk.0.ffn_down_exps.scale"),
        ("gpt_oss", "blk.1.attn_sinks.weight"),
        ("lfm2moe", "blk.2.exp_probs_b.bias"),
    ],
)
def test_a_missing_tensor_of_a_gguf_is_named(programs, tmp_path, name, tensor):
    def change(file):
        return file._replace(tensors=[one for one in file.tensors if one.name != tensor])

    assert f"'{tensor}' is missing" in refusal(programs, write_changed_gguf(tmp_path, name, change))


def test_a_convolution_s_bias_in_a_folder_is_refused(programs, tmp_path):
    name = "model.layers.0.conv.conv.bias"
    bias = {name: (Type.F32, small(name, SHAPES["lfm2"].width).values())}
    folder = write_changed_folder(tmp_path, "lfm2", {"conv_bias": True}, lambda named: named | bias)
    assert f"'{name}' is not supported" in refusal(programs, folder)


def test_mxfp4_blocks_need_their_scales(programs, tmp_path):
    stem = "model.layers.1.mlp.experts.down_proj"
    scales = stem + "_scales"
    folder = write_changed_folder(tmp_path, "gpt_oss", change=lambda named: without(named, scales))
    assert f"'{scales}' is missing" in refusal(programs, folder)

    def shorten(named):
        return named | {scales: (Type.MXFP4, named[scales][1][..., 1:])}

    assert f"'{stem}_blocks'" in refusal(programs, write_changed_folder(tmp_path, "gpt_oss", change=shorten))


# That the logits keep their bits is checked in numerics/, on the same kinds of file.
@pytest.mark.parametrize(
    ("name", "form", "count"),
    [
        ("qwen35", "ollama", 3),
        ("qwen35", "hf", 3),
        ("gemma3", "ollama", 3),
        ("gemma3", "hf", 3),
        ("gemma4_e2b", "ollama", 5),
        ("gemma4_e2b", "hf", 4),
        ("gemma4_e2b", "usual", 0),
    ],
)
def test_the_log_says_that_towers_are_skipped(programs, tmp_path, name, form, count):
    shape = SHAPES[name]
    if form == "hf":
        model = write_changed_folder(tmp_path, name)
    else:
        model = write_family_gguf(tmp_path / "m.gguf", shape, shape.gguf("q4_0", form))
    server = programs.serve("--model", model, "--nthreads", 1)
    assert SKIPPING.findall(server.stderr) == ([str(count)] if count else [])
