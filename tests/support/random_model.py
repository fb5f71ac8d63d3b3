"""Writes a model with seeded random weights. Each format gets the same weights.

Speed depends on shape and type, not on values, so the large shapes stand in for real models in
benchmarks. Their text is noise. With PYTHONPATH=tests:

    python -m support.random_model llama-1b q4_0 out.gguf   GGUF
    python -m support.random_model llama-1b q4_0 out.m      distributed-llama's out.m and out.t
    python -m support.random_model tiny bf16 out            a Hugging Face folder
"""

import argparse
import dataclasses
import json
import math
import struct
from collections.abc import Container, Iterable
from pathlib import Path

import gguf
import numpy as np

from support import vocabulary
from support.families import REAL_SHAPES
from support.families.family import AnyTensor, Family, Gguf, HfTensor, floats
from support.hf_layout import PUBLISHED, Layout, hf_config, hf_tensors
from support.shapes import FLOAT_TYPES, NORM_EPSILON, RECIPES, SHAPES, WEIGHT_TYPES, Shape, tensors

NAMED_SHAPES = SHAPES | REAL_SHAPES


def llama3_divisors(shape: Shape) -> np.ndarray:
    """GGUF stores Llama 3's RoPE scaling as one divisor for each frequency."""
    scaling = shape.rope_scaling
    low, high = scaling.low_frequency_factor, scaling.high_frequency_factor
    wavelengths = 2 * np.pi * shape.rope_base ** (np.arange(0, shape.head_size, 2) / shape.head_size)
    unscaled = np.clip((scaling.original_context / wavelengths - low) / (high - low), 0, 1)
    return (1 / ((1 - unscaled) / scaling.factor + unscaled)).astype(np.float32)


def rope_tensors(shape: Shape) -> dict[str, np.ndarray]:
    kind = shape.rope_scaling and shape.rope_scaling.kind
    if kind == "longrope":
        return {f"rope_factors_{name}.weight": values for name, values in shape.longrope_divisors().items()}
    return {"rope_freqs.weight": llama3_divisors(shape)} if kind == "llama3" else {}


def add_family_metadata(out: gguf.GGUFWriter, shape: Shape) -> None:
    """test_llama_cpp.py holds these to what llama.cpp's converter writes."""
    scaling = shape.rope_scaling
    out.add_rope_dimension_count(shape.rope_size)
    if shape.arch == "phi3":
        out.add_sliding_window(0)
        out.add_rope_scaling_orig_ctx_len(scaling.original_context if scaling else shape.context)
        if scaling:
            growth = math.log(shape.context / scaling.original_context)
            out.add_rope_scaling_attn_factors(math.sqrt(1 + growth / math.log(scaling.original_context)))
    else:
        out.add_vocab_size(shape.vocab)
    if shape.arch.startswith("granite"):
        out.add_embedding_scale(shape.scales.embedding)
        out.add_residual_scale(shape.scales.residual)
        out.add_attention_scale(shape.scales.attention)
        out.add_logit_scale(shape.scales.logit)
    if shape.arch == "mistral3":
        out.add_rope_scaling_yarn_beta_fast(32)
        out.add_rope_scaling_yarn_beta_slow(1)
        out.add_rope_scaling_yarn_log_mul(1)
        out.add_attn_temperature_scale(shape.position_scale)


def add_gguf_metadata(out: gguf.GGUFWriter, shape: Shape) -> None:
    out.add_context_length(shape.context)
    out.add_embedding_length(shape.width)
    out.add_feed_forward_length(shape.ffn)
    out.add_block_count(shape.layers)
    out.add_head_count(shape.heads)
    out.add_head_count_kv(shape.kv_heads)
    if shape.states_head_size:
        out.add_key_length(shape.head_size)
        out.add_value_length(shape.head_size)
    out.add_rope_freq_base(shape.rope_base)
    out.add_layer_norm_rms_eps(NORM_EPSILON)
    if (scaling := shape.rope_scaling) and scaling.kind in ("linear", "yarn"):
        out.add_rope_scaling_type(gguf.RopeScalingType(scaling.kind))
        out.add_rope_scaling_factor(scaling.factor)
        out.add_rope_scaling_orig_ctx_len(scaling.original_context)
    if shape.experts:
        out.add_expert_count(shape.experts)
        out.add_expert_used_count(shape.experts_used)
    if shape.arch == "qwen3moe":
        out.add_expert_feed_forward_length(shape.ffn)
    if not shape.is_llama and not shape.arch.startswith("qwen"):
        add_family_metadata(out, shape)


def add_gguf_vocabulary(
    out: gguf.GGUFWriter,
    shape: Shape,
    tokens: list[bytes],
    controls: Container[int],
    template: str,
    pre: str = "qwen2",
) -> None:
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("llama-bpe" if shape.is_llama else pre)
    out.add_token_list([vocabulary.byte_level(token) for token in tokens])
    out.add_token_types([3 if token in controls else 1 for token in range(len(tokens))])
    out.add_token_merges(list(vocabulary.MERGES))
    out.add_bos_token_id(shape.vocab - 3)
    out.add_eos_token_id(shape.vocab - 1)
    out.add_add_bos_token(False)
    out.add_chat_template(template)


def add_usual_gguf_vocabulary(out: gguf.GGUFWriter, shape: Shape) -> None:
    specials = range(shape.vocab - len(vocabulary.SPECIALS), shape.vocab)
    add_gguf_vocabulary(out, shape, vocabulary.tokens(shape.vocab), specials, vocabulary.TEMPLATE)


def add_keys(out: gguf.GGUFWriter, keys: dict) -> None:
    types = gguf.GGUFValueType
    for name, value in keys.items():
        if isinstance(value, np.ndarray):
            out.add_key_value(f"{out.arch}.{name}", value.tolist(), types.ARRAY, sub_type=types.UINT32)
        else:
            kind = types.UINT32 if type(value) is int else types.get_type(value)
            out.add_key_value(f"{out.arch}.{name}", value, kind)


def finish_gguf(out: gguf.GGUFWriter, stored: list[AnyTensor]) -> None:
    """Holds one tensor in memory at a time."""
    for name, kind, dims, _ in stored:
        per_block, size = gguf.GGML_QUANT_SIZES[kind]
        out.add_tensor_info(name, dims, np.dtype(np.float32), math.prod(dims) // per_block * size, kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_ti_data_to_file()
    for tensor in stored:
        out.write_tensor_data(tensor.data())
    out.close()


def write_family_gguf(path: Path, shape: Family, file: Gguf) -> Path:
    out = gguf.GGUFWriter(path, file.architecture)
    out.add_name(path.stem)
    add_keys(out, file.keys)
    tokens = vocabulary.tokens(shape.vocab) + [b"<image_soft_token>"] * file.extra_tokens
    specials = range(shape.vocab - len(vocabulary.SPECIALS), len(tokens))
    add_gguf_vocabulary(out, shape, tokens, specials, vocabulary.TEMPLATE, file.pre_tokenizer)
    finish_gguf(out, file.tensors)
    return path


def write_gguf(path: Path, shape: Shape, recipe: str) -> Path:
    if isinstance(shape, Family):
        return write_family_gguf(path, shape, shape.gguf(recipe))
    out = gguf.GGUFWriter(path, "llama" if shape.is_llama else shape.arch)
    out.add_name(path.stem)
    add_gguf_metadata(out, shape)
    add_usual_gguf_vocabulary(out, shape)
    finish_gguf(out, [*tensors(shape, recipe), *(floats(*named) for named in rope_tensors(shape).items())])
    return path


def dllama_header(magic: int, fields: dict[int, int]) -> bytes:
    pairs = b"".join(struct.pack("<ii", key, int(value)) for key, value in fields.items())
    return struct.pack("<ii", magic, 8 + len(pairs)) + pairs


def dllama_fields(shape: Shape, recipe: str) -> dict[int, int]:
    archs = {"llama": 0xABCD00, "mistral": 0xABCD00, "qwen3": 0xABCD01, "qwen3moe": 0xABCD02}
    recipes = {"f32": 0, "f16": 1, "q4_0": 2, "q8_0": 3}
    scaling = shape.rope_scaling
    if shape.arch not in archs or recipe not in recipes:
        raise ValueError(f"a .m file holds {', '.join(archs)} as {', '.join(recipes)}")
    if shape.qkv_bias or (scaling and scaling.kind != "llama3"):
        raise ValueError("a .m file holds no biases, and no RoPE scaling but llama3")
    fields = {0: 0, 1: archs[shape.arch], 2: shape.width, 3: shape.ffn, 4: shape.layers, 5: shape.heads}
    fields |= {6: shape.kv_heads, 9: shape.vocab, 10: shape.context, 11: 1, 12: shape.rope_base}
    fields |= {13: recipes[recipe], 19: shape.head_size, 20: 5}
    if shape.experts:
        fields |= {7: shape.experts, 8: shape.experts_used, 21: shape.ffn}
    if scaling:
        fields |= {14: scaling.factor, 15: scaling.low_frequency_factor, 16: scaling.high_frequency_factor}
        fields |= {17: scaling.original_context, 18: 2}
    return fields


def write_dllama(path: Path, shape: Shape, recipe: str) -> Path:
    """Also writes the tokenizer, with the suffix .t."""
    header = dllama_header(0xA00ABCD, dllama_fields(shape, recipe))
    embedding, *rest = tensors(shape, recipe)
    with path.open("wb") as out:
        out.write(header)
        for rows in np.array_split(embedding.data(), 64):
            gguf.dequantize(rows, embedding.kind).astype(np.float32).tofile(out)
        stacks = []
        for tensor in rest + ([embedding] if shape.tied else []):
            if len(tensor.dims) < 3:
                tensor.data().tofile(out)
                continue
            stacks.append(tensor.data())
            if len(stacks) == 3:  # gate, down and up, stored expert by expert
                for expert in zip(*stacks, strict=True):
                    out.writelines(matrix.tobytes() for matrix in expert)
                stacks.clear()
    tokens, template = vocabulary.tokens(shape.vocab), vocabulary.TEMPLATE.encode()
    fields = {0: 1, 1: shape.vocab, 2: max(map(len, tokens)), 3: shape.vocab - 3}
    fields |= {7: len(template), 9: 1, 10: 0}
    with path.with_suffix(".t").open("wb") as out:
        out.write(dllama_header(0x567124, fields) + template + struct.pack("<i", shape.vocab - 1))
        for rank, token in enumerate(tokens):
            out.write(struct.pack("<fi", -rank, len(token)) + token)
    return path


def write_safetensors(path: Path, named: Iterable[HfTensor]) -> None:
    """By hand, as numpy has no BF16 to give the safetensors package."""
    header, chunks, end = {"__metadata__": {"format": "pt"}}, [], 0
    for name, kind, values in named:
        is_packed = values.dtype == np.uint8
        chunks.append((values if is_packed else gguf.quantize(values, kind)).tobytes())
        start, end = end, end + len(chunks[-1])
        header[name] = {
            "dtype": "U8" if is_packed else kind.name,
            "shape": values.shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as out:
        out.writelines([struct.pack("<Q", len(text)), text, *chunks])


def write_hf(folder: Path, shape: Shape, recipe: str, shards: int = 1, layout: Layout = PUBLISHED) -> Path:
    if WEIGHT_TYPES.get(recipe) not in FLOAT_TYPES:
        raise ValueError("a Hugging Face folder holds f32, f16 or bf16")
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(shape, Family):
        config, named = shape.hf_config(layout), list(shape.hf_tensors(recipe, layout))
    else:
        config, named = hf_config(shape, layout), list(hf_tensors(shape, recipe, layout))
    bos, _, eos = vocabulary.SPECIALS
    documents = {
        "config.json": config,
        "tokenizer.json": vocabulary.tokenizer_json(shape.vocab, shape.is_llama),
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": bos,
            "eos_token": eos,
            "add_bos_token": False,
            "chat_template": vocabulary.TEMPLATE,
        },
    }
    weight_map = {}
    for shard in range(shards):
        file = "model.safetensors" if shards == 1 else f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        write_safetensors(folder / file, named[shard::shards])
        weight_map |= {name: file for name, _, _ in named[shard::shards]}
    if shards > 1:
        documents["model.safetensors.index.json"] = {"metadata": {}, "weight_map": weight_map}
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document, indent=1))
    return folder


def write_model(path: Path, shape: Shape | str, recipe: str) -> Path:
    """Writes GGUF for the suffix .gguf, distributed-llama's files for .m, and otherwise a folder."""
    write = {".gguf": write_gguf, ".m": write_dllama}.get(path.suffix, write_hf)
    return write(path, NAMED_SHAPES[shape] if isinstance(shape, str) else shape, recipe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shape", choices=NAMED_SHAPES)
    parser.add_argument("type", choices=RECIPES)
    parser.add_argument("out", type=Path)
    parser.add_argument("--layers", type=int, help="fewer than the shape has, to fit a small machine")
    args = parser.parse_args()
    shape = NAMED_SHAPES[args.shape]
    try:
        write_model(args.out, dataclasses.replace(shape, layers=args.layers or shape.layers), args.type)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
