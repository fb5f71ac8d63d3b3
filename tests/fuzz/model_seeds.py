"""The smallest models of every family, in each container, without their weights."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gguf

from fuzz.compact import compact
from support import random_model
from support.embedding_models import Embedder, write_embedding_model
from support.families.family import Family, floats
from support.families.gemma3 import Gemma3
from support.families.gemma4 import Gemma4
from support.families.gpt_oss import GptOss
from support.families.lfm2 import Lfm2
from support.families.qwen35 import Qwen35
from support.hf_layout import Layout
from support.shapes import RopeScaling, Shape, tensors

LEAST = Shape("llama", 32, 64, 1, 2, 1, 16, 262, context=64)
SCALED = replace(LEAST, rope_scaling=RopeScaling("llama3", 8, 16))
MIXTURE = replace(LEAST, arch="qwen3moe", experts=2, experts_used=1)
YARN = RopeScaling("yarn", 4, 16)
SIZES = (32, 32, 2, 2, 1, 16, 262)  # with two layers, as these families have two kinds
QWEN35 = Qwen35("qwen35", 32, 32, 2, 1, 1, 32, 262, key_heads=1, value_heads=2, state_size=32, period=2)
GEMMA4 = Gemma4("gemma4", *SIZES, window=8, period=2, full_head_size=32)
LFM2 = Lfm2("lfm2", *SIZES, attending=(1,))
DECODERS = [
    SCALED,
    MIXTURE,
    replace(LEAST, arch="qwen2", tied=True, rope_scaling=YARN),
    *(replace(LEAST, arch=arch) for arch in ("qwen3", "smollm3", "granite")),
    replace(MIXTURE, arch="granitemoe"),
    replace(LEAST, arch="phi3", rope_scaling=RopeScaling("longrope", 4, 16)),
    replace(LEAST, arch="mistral3", rope_scaling=YARN),
    QWEN35,
    replace(QWEN35, arch="qwen35moe", experts=2, experts_used=1, dense_ffn=32),
    Gemma3("gemma3", *SIZES, window=8, period=2, rope_scaling=RopeScaling("linear", 8, 16384)),
    replace(GEMMA4, layers=3, sharing_layers=1, doubled_ffn=True, layer_embedding=32),
    replace(GEMMA4, full_kv_heads=1, experts=2, experts_used=1, dense_ffn=32),
    GptOss("gpt-oss", *SIZES, experts=2, experts_used=1, window=8, mxfp4=True),
    LFM2,
    replace(LFM2, arch="lfm2moe", experts=2, experts_used=1, dense_ffn=32, dense_layers=1),
]
ENCODERS = [
    Embedder(kind, pooling, width=32, ffn=32, layers=1, positions=8, max_tokens=8)
    for kind, pooling in [("bert", "cls"), ("xlm-roberta", "rank"), ("nomic_bert", "mean")]
]
POOLED_DECODER = Embedder("qwen3", "last")
# As the target `safetensors` takes them.
FOLDER_FILES = [
    "config.json",
    "model.safetensors",
    "model.safetensors.index.json",
    "generation_config.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "chat_template.jinja",
]


def gguf_header(path: Path) -> bytes:
    """With the tensors of RoPE's divisors, which must come first, as zeros would not do there."""
    file = gguf.GGUFReader(path)
    ends = [one.data_offset + one.n_bytes for one in file.tensors if one.name.startswith("rope_")]
    return path.read_bytes()[: max([file.data_offset, *ends])]


def decoder_headers(path: Path, shape: Shape) -> Iterator[bytes]:
    if isinstance(shape, Family):
        for variant in shape.variants:
            file = shape.gguf("q4_0", variant)
            file.tensors.sort(key=lambda tensor: not tensor.name.startswith("rope_"))
            yield gguf_header(random_model.write_family_gguf(path, shape, file))
        return
    out = gguf.GGUFWriter(path, shape.arch)
    random_model.add_gguf_metadata(out, shape)
    random_model.add_usual_gguf_vocabulary(out, shape)
    divisors = [floats(*named) for named in random_model.rope_tensors(shape).items()]
    random_model.finish_gguf(out, [*divisors, *tensors(shape, "q4_0")])
    yield gguf_header(path)


def gguf_seeds(scratch: Path) -> Iterator[bytes]:
    path = scratch / "model.gguf"
    for shape in DECODERS:
        yield from decoder_headers(path, shape)
    for model in [*ENCODERS, POOLED_DECODER]:
        yield gguf_header(write_embedding_model(path, model))


def folder_parts(folder: Path) -> dict[str, bytes]:
    parts = {
        str(path.relative_to(folder)): compact(json.loads(path.read_text()))
        for path in folder.rglob("*.json")
    }
    weights = (folder / "model.safetensors").read_bytes()
    header = weights[8 : 8 + int.from_bytes(weights[:8], "little")]
    return parts | {"model.safetensors": compact(json.loads(header))}


def with_optional_files(parts: dict[str, bytes]) -> dict[str, bytes]:
    names = sorted(json.loads(parts["model.safetensors"]).keys() - {"__metadata__"})
    advice = {"eos_token_id": [261], "do_sample": True, "temperature": 0.6, "top_k": 20}
    return parts | {
        "model.safetensors.index.json": compact({"weight_map": dict.fromkeys(names, "model.safetensors")}),
        "generation_config.json": compact(advice),
        "chat_template.jinja": b"\xef\xbb\xbf{{ messages }}\r\n",
    }


def safetensors_seeds(scratch: Path) -> list[bytes]:
    folders: list[dict[str, bytes]] = []
    for shape in DECODERS:
        layouts = shape.layouts if isinstance(shape, Family) else [Layout(nested=shape.arch == "mistral3")]
        for layout in layouts:
            folders.append(folder_parts(random_model.write_hf(scratch / "hf", shape, "bf16", layout=layout)))
    folders[0] = with_optional_files(folders[0])
    settings = {
        "activation_fn": "torch.nn.Identity",
        "prompts": {"query": ""},
        "default_prompt_name": "query",
    }
    for model in [*ENCODERS, POOLED_DECODER]:
        parts = folder_parts(write_embedding_model(scratch / model.model_type, model))
        folders.append(parts | {"config_sentence_transformers.json": compact(settings)})
    return [b"\0".join(parts.get(name, b"") for name in FOLDER_FILES).rstrip(b"\0") for parts in folders]


def dllama_seeds(scratch: Path) -> Iterator[bytes]:
    for shape in (SCALED, MIXTURE):
        path = random_model.write_dllama(scratch / "model.m", shape, "q4_0")
        model, tokenizer = path.read_bytes(), path.with_suffix(".t").read_bytes()
        header = model[: model[4]]
        yield len(model).to_bytes(3, "big") + bytes([len(header)]) + header + tokenizer


def llamafile(is_zip64: bool) -> bytes:
    out = io.BytesIO(b"MZqFpD='\n")
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr(".args", "-m\nmodel.gguf\n")
        with archive.open("model.gguf", "w", force_zip64=is_zip64) as member:
            member.write(b"GGUF" + bytes(20))
    return out.getvalue()


def manifest_seeds() -> list[bytes]:
    def digest(number: int) -> str:
        return "sha256:" + str(number) * 64

    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": digest(number)}
        for kind, number in [("params", 0), ("system", 2), ("model", 2)]
    ]
    listed = {
        "mediaType": "application/vnd.ollama.manifest.list.v2+json",
        "manifests": [{"runner": "ggml", "digest": digest(1)}],
    }
    manifest, parameters = (
        compact({"layers": layers}),
        compact({"stop": ["x"], "temperature": 0.6, "top_k": 20}),
    )
    return [b"\0".join([manifest, parameters]), b"\0".join([compact(listed), parameters, manifest])]
