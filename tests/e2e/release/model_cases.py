"""The small models whose logits and converted files are recorded.

A case is named KIND/MODEL/RECIPE/FORM[/QUANTIZE], where KIND is dense or mixture, and MODEL is a key of
same_bits_models.MODELS or references.CASES. So those models' shapes, seeds and files must not change either.
"""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

import gguf
import numpy as np

from support.logits import compute_logits
from support.programs import Programs
from support.references import CASES
from support.same_bits_models import MODELS
from support.shapes import Shape

IN_DLLAMA_FILES = ("llama", "llama_tied", "llama_rope_llama3", "mistral", "qwen3", "qwen3moe")


def shape_of(model: str) -> Shape:
    return MODELS[model][0] if model in MODELS else CASES[model]


def case_name(model: str, *rest: str) -> str:
    return "/".join(("mixture" if shape_of(model).experts else "dense", model, *rest))


def logits_cases() -> Iterator[str]:
    for model, (_, recipe) in MODELS.items():
        yield case_name(model, recipe, "gguf")
    for model in CASES:
        for form in ("gguf", "hf", "m") if model in IN_DLLAMA_FILES else ("gguf", "hf"):
            yield case_name(model, "f32", form)
    for model in ("llama", "qwen2", "qwen3moe"):
        yield case_name(model, "bf16", "hf")
        for quantize in ("f16", "q8_0", "q4_0"):
            yield case_name(model, "bf16", "hf", quantize)
    for model in ("llama", "qwen3moe"):
        yield case_name(model, "q4_0", "m")


def convert_cases() -> Iterator[str]:
    for model in ("llama_rope_llama3", "llama_rope_yarn", "llama_bias", "mistral", "qwen3"):
        yield case_name(model, "bf16", "hf")
    yield case_name("qwen2", "bf16", "hf", "q8_0")
    yield case_name("qwen3moe", "bf16", "hf", "q4_0")
    yield case_name("llama_rope_linear", "f32", "gguf", "f16")
    yield case_name("llama", "q4_0", "m")


def open_case(name: str, random_model: Callable[..., Path]) -> tuple[str, Path, dict]:
    _, model, recipe, form, *quantize = name.split("/")
    path = random_model(shape_of(model), recipe, form)
    settings = {"tokenizer": path.with_suffix(".t")} if form == "m" else {}
    return model, path, settings | ({"quantize": quantize[0]} if quantize else {})


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def logits_digest(name: str, programs: Programs, random_model: Callable[..., Path]) -> str:
    model, path, settings = open_case(name, random_model)
    length = 275 if model in MODELS else 40  # 275 is past the first segment of attention's softmax
    tokens = (np.arange(length) ** 2 * 7 + 3) % shape_of(model).vocab
    return digest(compute_logits(programs, path, tokens, **settings).tobytes())


def converted(name: str, programs: Programs, random_model: Callable[..., Path]) -> dict:
    """The keys and tensors that `bramble convert` writes. Long values are cut down to a digest."""
    _, path, settings = open_case(name, random_model)
    output = programs.folder / "converted.gguf"
    flags = [word for key, value in settings.items() for word in (f"--{key}", value)]
    programs.run("convert", "--model", path, "--output", output, *flags)
    reader = gguf.GGUFReader(output)
    keys = {}
    for key, field in reader.fields.items():
        text = str(field.contents())
        types = " of ".join(kind.name for kind in field.types)
        keys[key] = f"{types} {text if len(text) < 40 else digest(text.encode())[:16]}"
    del keys["GGUF.kv_count"]  # keys may be added
    tensors = {
        one.name: f"{one.tensor_type.name} {one.shape.tolist()} {digest(one.data.tobytes())[:16]}"
        for one in reader.tensors
    }
    return {"keys": keys, "tensors": tensors}
