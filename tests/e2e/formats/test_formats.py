"""Every source of a model yields what the plain GGUF does, and a bad file is refused by name."""

import gzip
import hashlib
import json
import shutil
import zipfile
from dataclasses import replace

import gguf
import numpy as np
import pytest
import safetensors.numpy
from gguf import GGMLQuantizationType as Type

from support.ollama import write_ollama
from support.random_model import add_gguf_metadata, add_usual_gguf_vocabulary, hf_tensors, write_hf
from support.shapes import SHAPES, RopeScaling, Tensor, tensors

TINY = SHAPES["tiny"]


def describe(programs, *source, **options) -> dict:
    """What the engine is given, without the model's name."""
    found = json.loads(programs.tool("sources_describe", programs.home, *source, **options).stdout)
    del found["name"]
    return found


def refusal(programs, *source, **options) -> str:
    process = programs.tool("sources_describe", programs.home, *source, check=False, **options)
    assert process.returncode == 1
    assert process.stderr.count("\n") == 1
    return process.stderr


def write_gguf(path, arch="llama", edit=None, extra=(), **options):
    """The tiny Q4_0 model, with a change."""
    out = gguf.GGUFWriter(path, arch, **options)
    add_gguf_metadata(out, TINY)
    add_usual_gguf_vocabulary(out, TINY)
    if edit:
        edit(out)
    for tensor in [*tensors(TINY, "q4_0"), *extra]:
        out.add_tensor(tensor.name, tensor.data(), raw_dtype=tensor.kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return path


def write_llamafile(path, model, method=zipfile.ZIP_STORED):
    path.write_bytes(b"MZqFpD='\n" + bytes(1000))
    with zipfile.ZipFile(path, "a", method) as archive:
        archive.writestr(".args", "-m\nmodel.gguf\n")
        archive.writestr("mmproj-f16.gguf", bytes(model.stat().st_size + 1))
        archive.write(model, "model.gguf")
    return path


def test_a_split_gguf_opens_from_any_part_or_its_folder(programs, tiny_model, tmp_path):
    write_gguf(tmp_path / "m.gguf", split_max_tensors=8)
    first, second, third = sorted(tmp_path.iterdir())
    for source in (first, third, tmp_path):
        assert describe(programs, source) == describe(programs, tiny_model)
    shutil.copy(third, second)
    assert f"{second}: expected part 2 of 3, found part 3" in refusal(programs, first)
    second.unlink()
    assert f"{second}: part 2 of 3 is missing" in refusal(programs, first)
    first.unlink()
    assert "part 1 is missing" in refusal(programs, third)


def test_another_alignment(programs, tiny_model, tmp_path):
    path = write_gguf(tmp_path / "m", edit=lambda out: out.add_custom_alignment(4096))
    assert describe(programs, path) == describe(programs, tiny_model)


@pytest.mark.parametrize("zip64", [False, True])
def test_llamafile(programs, tiny_model, tmp_path, monkeypatch, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    path = write_llamafile(tmp_path / "m.llamafile", tiny_model)
    assert describe(programs, path) == describe(programs, tiny_model)
    path.write_bytes(path.read_bytes()[:-5000])
    assert "cut short" in refusal(programs, path)
    assert "is compressed" in refusal(programs, write_llamafile(path, tiny_model, zipfile.ZIP_DEFLATED))


def test_ollama(programs, tiny_model, tmp_path):
    plain, weights = describe(programs, tiny_model), tiny_model.read_bytes()
    store = programs.home / ".ollama" / "models"
    write_ollama(store, "library/tiny/latest", {"model": weights, "template": b"{{ .Prompt }}"})
    assert describe(programs, "ollama:tiny") == plain
    assert describe(programs, store / "blobs" / f"sha256-{hashlib.sha256(weights).hexdigest()}") == plain

    env = {"OLLAMA_MODELS": tmp_path}
    assert "ollama pull tiny:8b" in refusal(programs, "ollama:tiny:8b", env=env)
    write_ollama(tmp_path, "me/tiny/1b", {"model": weights, "params": b'{"stop": ["<|im_start|>", "th"]}'})
    assert describe(programs, "ollama:me/tiny:1b", env=env)["vocabulary"]["ends"] == [509, 510, 511]
    write_ollama(tmp_path, "library/tuned/latest", {"model": weights, "adapter": b"GGUF"})
    assert "LoRA adapter" in refusal(programs, "ollama:tuned", env=env)


@pytest.mark.parametrize(
    "shape",
    [replace(TINY, rope_scaling=RopeScaling("llama3", 32, 8192)), "tiny-qwen3", "tiny-qwen3moe"],
    ids=["llama3", "qwen3", "qwen3moe"],
)
def test_distributed_llama(programs, random_model, shape):
    model = random_model(shape, "q4_0", "m")
    found, plain = describe(programs, model, model.with_suffix(".t")), describe(programs, random_model(shape))
    for key in ("size", "template", "bos", "eos", "ends", "add_bos"):
        assert found["vocabulary"][key] == plain["vocabulary"][key]
    assert found | {"vocabulary": None} == plain | {"vocabulary": None}
    assert "--tokenizer" in refusal(programs, model)


@pytest.mark.parametrize("name", ["tiny-qwen2", "tiny-qwen3", "tiny-qwen3moe"])
def test_sharded_safetensors(programs, random_model, tmp_path, name):
    found = describe(programs, write_hf(tmp_path, SHAPES[name], "bf16", shards=3))
    assert found == describe(programs, random_model(name, "bf16"))
    for tensor, _, values in hf_tensors(SHAPES[name], "bf16"):
        assert found["tensors"][tensor] == hashlib.sha256(values.tobytes()).hexdigest()
    (tmp_path / "model-00002-of-00003.safetensors").unlink()
    assert "model-00002-of-00003.safetensors: this shard is missing" in refusal(programs, tmp_path)


def test_experts_fused_into_one_tensor(programs, tmp_path):
    shape = SHAPES["tiny-qwen3moe"]
    plain = describe(programs, write_hf(tmp_path, shape, "f32"))
    named = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    for layer in range(shape.layers):
        prefix = f"model.layers.{layer}.mlp.experts."
        gate, up, down = (
            np.stack([named.pop(f"{prefix}{expert}.{part}_proj.weight") for expert in range(shape.experts)])
            for part in ("gate", "up", "down")
        )
        named |= {prefix + "gate_up_proj": np.concatenate([gate, up], axis=1), prefix + "down_proj": down}
    (tmp_path / "model.safetensors").unlink()
    safetensors.numpy.save_file(named, tmp_path / "model.safetensors")
    assert describe(programs, tmp_path) == plain


def test_the_files_beside_tokenizer_json(programs, tmp_path):
    write_hf(tmp_path, TINY, "f16")
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [7, 511]}')
    (tmp_path / "chat_template.jinja").write_text("\ufeff{{ messages }}")
    vocabulary = describe(programs, tmp_path)["vocabulary"]
    assert (vocabulary["eos"], vocabulary["ends"]) == (511, [7, 509, 511])
    assert vocabulary["template"] == hashlib.sha256(b"{{ messages }}").hexdigest()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "an empty file"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "'version https://git-lfs"),
        (b"\n<!doctype html><title>Sign in</title>", "<!doctype html>"),
        (b"Entry not found", "starts with 'Entry not found'"),
        (bytes(4096), r"starts with '\x00\x00"),
        (gzip.compress(b"GGUF", mtime=0), r"starts with '\x1f\x8b"),
        (b"\x1b[2J something else", r"starts with '\x1b[2J"),
    ],
)
def test_a_file_that_is_no_model(programs, tmp_path, content, words):
    write_hf(tmp_path, TINY, "f16")
    for name in ("m.gguf", "tokenizer.json", "model.safetensors", "config.json"):
        (tmp_path / name).write_bytes(content)
        message = refusal(programs, tmp_path / name if name == "m.gguf" else tmp_path)
        assert message.startswith(f"{tmp_path / name}: expected ")
        assert words in message


@pytest.mark.parametrize("form", ["gguf", "m", "hf"])
def test_a_cut_file(programs, random_model, tmp_path, form):
    model = random_model("tiny", "f16", form)
    shutil.copytree(model.parent, tmp_path, dirs_exist_ok=True)
    source = tmp_path / model.name
    path = source / "model.safetensors" if form == "hf" else source
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    expected = f"{path}: the file is cut short: expected at least {len(whole)} bytes, found {len(whole) - 1}"
    assert expected in refusal(programs, source)
    path.write_bytes(whole[:40])
    assert f"{path}: the file is cut short" in refusal(programs, source)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"arch": "gemma2"}, "'gemma2' is not supported; supported: llama, qwen2, qwen3, qwen3moe"),
        ({"arch": "qwen2"}, "'blk.0.attn_q.bias' is missing"),
        ({"extra": [Tensor("blk.1.attn_output.bias", Type.F32, (256,))]}, "'blk.1.attn_output.bias' is not"),
        ({"edit": lambda out: out.add_rope_dimension_count(16)}, "partial rotary"),
        ({"edit": lambda out: out.add_rope_scaling_type(gguf.RopeScalingType.LONGROPE)}, "'longrope'"),
        ({"edit": lambda out: out.add_expert_count(8)}, "Mixtral"),
        ({"edit": lambda out: out.add_feed_forward_length(512)}, "[512, 256] for the tensor"),
        ({"edit": lambda out: out.add_tokenizer_model("rwkv")}, "'rwkv' is not supported"),
        (
            {"edit": lambda out: out.add_tensor("x", np.zeros(66, np.uint8), raw_dtype=Type.TQ2_0)},
            "type 35 (TQ2_0), which is not supported; supported: F32, F16",
        ),
    ],
)
def test_what_would_run_into_garbage_is_refused(programs, tmp_path, change, words):
    message = refusal(programs, write_gguf(tmp_path / "m.gguf", **change))
    assert message.startswith(f"{tmp_path / 'm.gguf'}: ")
    assert words in message


def test_no_model_there(programs, tmp_path):
    assert f"{tmp_path}: the folder holds no model" in refusal(programs, tmp_path)
    assert "models/typo.gguf: no such file" in refusal(
        programs, "models/typo.gguf", env={"HF_HUB_OFFLINE": 1}
    )


def test_another_models_tokenizer_is_refused(programs, tiny_model, random_model):
    larger = random_model(replace(TINY, vocab=1024))
    assert "expected 512 tokens, found 1024" in refusal(programs, tiny_model, larger)


def test_yarn_attn_factor_is_ignored(programs, tmp_path):
    def edit(out):
        out.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        out.add_rope_scaling_factor(4)
        out.add_rope_scaling_yarn_attn_factor(0.878)

    rope = describe(programs, write_gguf(tmp_path / "m.gguf", edit=edit))["rope"]
    assert rope["magnitude"] == pytest.approx(0.1 * np.log(4) + 1)  # the YaRN paper's


def test_convert_keeps_yarns_attention_factor(programs, tmp_path):
    folder = write_hf(tmp_path / "hf", TINY, "f16")
    config = json.loads((folder / "config.json").read_text())
    config["rope_scaling"] = {"rope_type": "yarn", "factor": 4, "attention_factor": 1.5}
    (folder / "config.json").write_text(json.dumps(config))
    programs.run("convert", "--model", folder, "--output", tmp_path / "m.gguf")
    rope = describe(programs, tmp_path / "m.gguf")["rope"]
    assert rope["frequencies"] == describe(programs, folder)["rope"]["frequencies"]
    assert rope["magnitude"] == pytest.approx(1.5)


def test_only_a_stated_sliding_window_caps_a_gguf(programs, tiny_model, tmp_path):
    windowed = write_gguf(tmp_path / "m.gguf", edit=lambda out: out.add_sliding_window(64))
    stated = gguf.GGUFReader(tiny_model).fields["llama.context_length"].contents()
    assert [describe(programs, model)["context"] for model in (windowed, tiny_model)] == [64, stated]
