"""What the files of embedding models may say, where they come from, and what is refused."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from support.embedding_models import write_embedding_model
from support.embeddings import PAIRS, TEXTS, embed, recorded, refusal
from support.hub import failure, pull
from support.logits import assert_same_bits

POOLING = "1_Pooling/config.json"
DENSE = {"path": "2_Dense", "type": "sentence_transformers.models.Dense"}


def edited(tmp_path: Path, name: str, file: str, change: dict | list | None) -> Path:
    """A dictionary replaces members, a list is appended, and None removes the file."""
    path = write_embedding_model(tmp_path / name, name) / file
    if change is None:
        path.unlink()
    else:
        old = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(old + change if isinstance(change, list) else old | change))
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "file", "change", "words"),
    [
        ("bert", "modules.json", [DENSE], "modules.json: the module 'Dense' is not supported"),
        ("bert", "modules.json", [{"path": "../x", "type": "Pooling"}], "outside the model's folder"),
        ("bert", POOLING, None, "1_Pooling/config.json: this file is missing"),
        ("bert", POOLING, {"pooling_mode": "max"}, "the pooling 'max' is not supported"),
        ("bert", POOLING, {"pooling_mode_cls_token": True}, "'mean_tokens with cls_token'"),
        ("bert", "sentence_bert_config.json", {"max_seq_length": 0}, "maximum length of a passage is 0"),
        (
            "bert",
            "config_sentence_transformers.json",
            {"prompts": {"q": "x"}, "default_prompt_name": "q"},
            "default_prompt_name",
        ),
        ("bert", "config.json", {"model_type": "mpnet"}, "'mpnet' is not supported"),
        ("bert", "config.json", {"hidden_act": "relu"}, "hidden_act"),
        ("bert", "config.json", {"position_embedding_type": "relative_key"}, "relative_key"),
        ("bert", "config.json", {"is_decoder": True}, "sees only earlier tokens"),
        ("bert", "config.json", {"max_position_embeddings": 299}, "expected the shape [299, 64]"),
        ("bert_reranker", "config.json", {"id2label": {"0": "a", "1": "b"}}, "2 labels"),
        (
            "bert_reranker",
            "config.json",
            {"architectures": ["BertForTokenClassification"]},
            "'classifier.bias'",
        ),
        ("bert_reranker", "config.json", {"sbert_ce_default_activation_function": "torch.nn.Tanh"}, "'Tanh'"),
        ("nomic_bert", "config.json", {"moe_every_n_layers": 2}, "mixture of experts"),
        ("nomic_bert", "config.json", {"prenorm": True}, "prenorm"),
        ("nomic_bert", "config.json", {"rope_parameters": {"rope_type": "yarn"}}, "'yarn'"),
        ("qwen3", "config.json", {"is_causal": False}, "attention to later tokens"),
        ("qwen3", "modules.json", None, "no modules.json that says how to pool"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(programs, tmp_path, name, file, change, words):
    assert words in refusal(programs, edited(tmp_path, name, file, change))


def test_a_reranker_that_lost_its_pooler_is_refused(programs, tmp_path):
    assert "lacks its pooler" in refusal(
        programs, write_embedding_model(tmp_path / "a.gguf", "bert_reranker")
    )


def test_the_newer_name_of_a_pooling_wins(programs, tmp_path):
    found = embed(programs, edited(tmp_path, "qwen3", POOLING, {"pooling_mode": "mean"}), TEXTS)
    assert found.values == pytest.approx(recorded("qwen3_mean").values, abs=2e-3)


def test_an_encoder_without_modules_gives_the_plain_mean(programs, tmp_path):
    found = embed(programs, edited(tmp_path, "bert", "modules.json", None), TEXTS).values
    lengths = np.linalg.norm(found, axis=1, keepdims=True)
    assert lengths.min() > 2
    assert found / lengths == pytest.approx(recorded("bert").values, abs=2e-3)


def test_a_reranker_may_ask_for_no_sigmoid(programs, tmp_path):
    change = {"activation_fn": "torch.nn.modules.linear.Identity"}
    found = embed(
        programs, edited(tmp_path, "bert_reranker", "config_sentence_transformers.json", change), PAIRS
    )
    assert 1 / (1 + np.exp(-found.values)) == pytest.approx(recorded("bert_reranker").values, abs=2e-3)


def test_the_files_may_ask_for_lower_case(programs, tmp_path):
    model = edited(tmp_path, "xlm_roberta", "sentence_bert_config.json", {"do_lower_case": True})
    upper, lower, _ = embed(programs, model, ["THE CAFÉ", "the café", "other"]).tokens
    assert upper == lower


def test_an_old_checkpoint_with_a_training_head_gives_the_same_bits(programs, tmp_path):
    model = write_embedding_model(tmp_path / "old")
    expected = embed(programs, model, TEXTS).values
    tensors = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): values
        for name, values in load_file(model / "model.safetensors").items()
    }
    spare = {"bert.embeddings.position_ids": np.arange(300), "cls.predictions.bias": np.zeros(9, "f")}
    save_file(tensors | spare, model / "model.safetensors")
    assert_same_bits(embed(programs, model, TEXTS).values, expected)


def offer(hub, folder: Path) -> None:
    hub.files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_download_takes_the_modules_and_no_other_copy_of_the_weights(programs, hub, tmp_path):
    offer(hub, write_embedding_model(tmp_path / "bert"))
    wanted = set(hub.files)
    hub.files |= dict.fromkeys(("onnx/model.onnx", "openvino/openvino_model.bin", "pytorch_model.bin"), b"x")
    folder = pull(programs, hub)
    assert set(hub.downloads) == wanted
    assert embed(programs, folder, TEXTS).values == pytest.approx(recorded("bert").values, abs=2e-3)


def test_a_module_is_refused_before_the_weights_are_downloaded(programs, hub, tmp_path):
    offer(hub, edited(tmp_path, "bert", "modules.json", [DENSE]))
    assert "'Dense' is not supported" in failure(programs, hub)
    assert "model.safetensors" not in hub.downloads


@pytest.mark.parametrize(
    "command",
    [
        ("inference", "--prompt", "a"),
        ("perplexity", "--prompt", "a b " * 50),
        ("bench",),
        ("plan",),
        ("plan", "--nodes", "2xpi5:8gb"),
    ],
)
def test_a_command_that_needs_text_refuses_an_encoder(programs, tmp_path, command):
    process = programs.run(*command, "--model", write_embedding_model(tmp_path / "notes"), check=False)
    assert process.returncode == 1
    assert "notes is an embedding model; this needs a model that writes text" in process.stderr


def test_a_reranker_is_no_draft_model(programs, tiny_model, tmp_path):
    draft = write_embedding_model(tmp_path / "ranks", "bert_reranker")
    process = programs.run(
        "inference", "--model", tiny_model, "--draft-model", draft, "--prompt", "a", check=False
    )
    assert process.returncode == 1
    assert "ranks is a reranker" in process.stderr
