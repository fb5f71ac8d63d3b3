"""What `bramble convert` writes, read back by the gguf package and compared with what that package writes."""

import json
from dataclasses import replace

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from support.random_model import write_hf
from support.shapes import SHAPES, RopeScaling

TINY = SHAPES["tiny"]
VARIANTS = {
    "llama3": replace(TINY, tied=True, qkv_bias=True, rope_scaling=RopeScaling("llama3", 32, 8192)),
    "qwen2-yarn": replace(SHAPES["tiny-qwen2"], rope_scaling=RopeScaling("yarn", 4, 8192)),
    "qwen3-linear": replace(SHAPES["tiny-qwen3"], rope_scaling=RopeScaling("linear", 2, 8192)),
    "qwen3moe": SHAPES["tiny-qwen3moe"],
}


def convert(programs, model, *args) -> gguf.GGUFReader:
    output = programs.folder / "out.gguf"
    programs.run("convert", "--model", model, "--output", output, *args)
    return gguf.GGUFReader(output)


def keys(reader: gguf.GGUFReader) -> dict:
    return {name: field.contents() for name, field in reader.fields.items() if not name.startswith("GGUF.")}


def tensors(reader: gguf.GGUFReader) -> dict:
    return {tensor.name: tensor for tensor in reader.tensors}


@pytest.mark.parametrize("kind", [Type.F16, Type.Q8_0, Type.Q4_0], ids=lambda kind: kind.name)
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_folder_becomes_the_reference_gguf(programs, random_model, variant, kind):
    shape = VARIANTS[variant]
    written = convert(programs, random_model(shape, "bf16", "hf"), "--quantize", kind.name.lower())
    reference = gguf.GGUFReader(random_model(shape, "bf16"))

    found, expected = keys(written), keys(reference)
    if variant == "qwen3-linear":
        del expected["qwen3.rope.scaling.original_context_length"]  # linear scaling has no use for it
    assert {name: found.get(name) for name in expected} == expected
    assert found["general.file_type"] == gguf.LlamaFileType[f"MOSTLY_{kind.name}"]

    assert tensors(written).keys() == tensors(reference).keys()
    for name, source in tensors(reference).items():
        wanted = Type.F32 if source.tensor_type == Type.F32 else kind
        if wanted == Type.Q4_0 and name in ("token_embd.weight", "output.weight"):
            wanted = Type.Q8_0
        tensor = tensors(written)[name]
        assert (tensor.tensor_type, list(tensor.shape)) == (wanted, list(source.shape)), name
        exact = gguf.dequantize(source.data, source.tensor_type)
        error = gguf.dequantize(tensor.data, wanted) - exact
        reference_error = gguf.dequantize(gguf.quantize(exact, wanted), wanted) - exact
        assert np.linalg.norm(error) <= 1.01 * np.linalg.norm(reference_error) + 1e-6, name


@pytest.mark.parametrize("recipe", ["q4_k_m", "mxfp4", "iq2_xs"])
def test_quantised_matrices_are_copied(programs, random_model, recipe):
    model = random_model("tiny", recipe)
    written = tensors(convert(programs, model, "--quantize", "q8_0"))
    for source in gguf.GGUFReader(model).tensors:
        assert written[source.name].data.tobytes() == source.data.tobytes()


def test_a_t_vocabulary_gets_its_merges(programs, random_model, tiny_model):
    model = random_model("tiny", "q4_0", "m")
    found = keys(convert(programs, model, "--tokenizer", model.with_suffix(".t")))
    expected = keys(gguf.GGUFReader(tiny_model))
    for name in ("model", "tokens", "token_type", "merges", "bos_token_id", "eos_token_id"):
        assert found[f"tokenizer.ggml.{name}"] == expected[f"tokenizer.ggml.{name}"]


def test_a_short_vocabulary_is_padded(programs, tmp_path):
    write_hf(tmp_path, TINY, "f16")
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_text())
    tokenizer["added_tokens"].pop()
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    found = keys(convert(programs, tmp_path))
    assert found["tokenizer.ggml.tokens"][510:] == ["<|im_start|>", "[PAD511]"]
    assert found["tokenizer.ggml.token_type"][511] == gguf.TokenType.UNUSED


def test_an_output_that_cannot_be_written_is_named(programs, tiny_model, tmp_path):
    for output in (tmp_path / "absent" / "out.gguf", tmp_path):
        process = programs.run("convert", "--model", tiny_model, "--output", output, check=False)
        assert process.returncode != 0
        assert str(output) in process.stderr
    assert not list(tmp_path.iterdir())
