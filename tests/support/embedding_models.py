"""Seeded random embedding models and rerankers, as sentence-transformers' folders or llama.cpp's GGUFs.

write_embedding_model(tmp_path / "embedder")   vectors of 64 numbers and length 1, from 48 tokens at most
write_reranker(tmp_path / "reranker")          one score through a sigmoid, from 300 tokens at most
"""

import base64
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file, save_file

from support import encoder_vocabularies as vocabularies
from support import random_model, shapes, vocabulary

CLASSES = {"bert": "Bert", "xlm-roberta": "XLMRoberta", "nomic_bert": "NomicBert"}
POOLING_FLAGS = {"mean": "mean_tokens", "cls": "cls_token", "last": "lasttoken"}
EPSILON = 1e-3  # large enough to matter
QWEN3 = shapes.Shape("qwen3", 64, 96, 2, 4, 2, 32, 288, context=512)


@dataclass(frozen=True)
class Embedder:
    model_type: str  # a key of CLASSES, or qwen3 for a decoder
    pooling: str  # a key of POOLING_FLAGS, or rank
    width: int = 64
    heads: int = 2
    ffn: int = 96
    layers: int = 2
    positions: int = 300  # beyond the first segment of attention's softmax
    max_tokens: int | None = None
    normalize: bool = True

    @property
    def is_roberta(self) -> bool:
        return self.model_type == "xlm-roberta"

    @property
    def tokenizer(self) -> dict:
        return vocabularies.unigram() if self.is_roberta else vocabularies.wordpiece()


EMBEDDERS = {
    "bert": Embedder("bert", "mean", max_tokens=48),
    "bert_cls": Embedder("bert", "cls", width=96, heads=4, normalize=False),  # a head ends inside a block
    "bert_reranker": Embedder("bert", "rank"),
    "xlm_roberta": Embedder("xlm-roberta", "cls"),
    "xlm_roberta_reranker": Embedder("xlm-roberta", "rank"),
    "nomic_bert": Embedder("nomic_bert", "mean", positions=2048, max_tokens=300),
    "qwen3": Embedder("qwen3", "last", max_tokens=300),
    "qwen3_mean": Embedder("qwen3", "mean", max_tokens=300),
}


def encoder_config(model: Embedder) -> dict:
    config = {
        "architectures": [
            CLASSES[model.model_type] + ("ForSequenceClassification" if model.pooling == "rank" else "Model")
        ],
        "model_type": model.model_type,
        "vocab_size": len(model.tokenizer["model"]["vocab"]),
        "hidden_size": model.width,
        "intermediate_size": model.ffn,
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.heads,
        "layer_norm_eps": EPSILON,
        "max_position_embeddings": model.positions + (2 if model.is_roberta else 0),
        "type_vocab_size": 1 if model.is_roberta else 2,
        "pad_token_id": 1 if model.is_roberta else 0,
    }
    if model.pooling == "rank":
        config["id2label"] = {"0": "LABEL_0"}
    if model.model_type != "nomic_bert":
        return config | {"hidden_act": "gelu"}
    absent = ("causal", "prenorm", "qkv_proj_bias", "mlp_fc1_bias", "mlp_fc2_bias", "rotary_emb_interleaved")
    own = {"n_positions": 8192, "activation_function": "swiglu", "rotary_emb_base": 1000}
    return (
        config
        | own
        | dict.fromkeys(absent, False)
        | {"rotary_emb_fraction": 1.0, "rotary_emb_scale_base": None}
    )


def encoder_tensors(model: Embedder) -> dict[str, np.ndarray]:
    """Under transformers' names, less the prefix that a model with a head has."""
    config, tensors, width = encoder_config(model), {}, model.width
    is_nomic = model.model_type == "nomic_bert"

    def add(name: str, *shape: int, spread: float = 1.0, mean: float = 0.0) -> None:
        tensors[name] = (
            np.random.default_rng(zlib.crc32(name.encode())).normal(mean, spread, shape).astype("f")
        )

    def linear(name: str, rows: int, columns: int) -> None:
        add(f"{name}.weight", rows, columns, spread=1.3 * columns**-0.5)
        if not is_nomic:
            add(f"{name}.bias", rows, spread=0.3)

    def norm(name: str) -> None:
        add(f"{name}.weight", width, spread=0.2, mean=1)
        add(f"{name}.bias", width, spread=0.2)

    add("embeddings.word_embeddings.weight", config["vocab_size"], width, spread=0.1)
    add("embeddings.token_type_embeddings.weight", config["type_vocab_size"], width, spread=0.05)
    if not is_nomic:
        add("embeddings.position_embeddings.weight", config["max_position_embeddings"], width, spread=0.05)
    norm("emb_ln" if is_nomic else "embeddings.LayerNorm")
    for layer in range(model.layers):
        if is_nomic:
            start, norms = f"encoder.layers.{layer}.", ("norm1", "norm2")
            matrices = {
                "attn.Wqkv": (3 * width, width),
                "attn.out_proj": (width, width),
                "mlp.fc2": (width, model.ffn),
            }
            matrices |= dict.fromkeys(("mlp.fc11", "mlp.fc12"), (model.ffn, width))
        else:
            start, norms = f"encoder.layer.{layer}.", ("attention.output.LayerNorm", "output.LayerNorm")
            matrices = {
                f"attention.{name}": (width, width)
                for name in ("self.query", "self.key", "self.value", "output.dense")
            }
            matrices |= {"intermediate.dense": (model.ffn, width), "output.dense": (width, model.ffn)}
        for name, shape in matrices.items():
            linear(start + name, *shape)
        for name in norms:
            norm(start + name)
    if model.model_type == "bert":
        linear("pooler.dense", width, width)
    if model.pooling == "rank" and model.is_roberta:
        linear("classifier.dense", width, width)
    if model.pooling == "rank":
        linear("classifier.out_proj" if model.is_roberta else "classifier", 1, width)
    return tensors


def write_documents(folder: Path, documents: dict[str, object]) -> None:
    for name, document in documents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(document))


def write_encoder_folder(folder: Path, model: Embedder) -> None:
    roles = ("cls", "sep", "unk", "pad", "mask")
    names = (
        ("<s>", "</s>", "<unk>", "<pad>", "<mask>")
        if model.is_roberta
        else [f"[{role.upper()}]" for role in roles]
    )
    settings = {f"{role}_token": name for role, name in zip(roles, names, strict=True)}
    settings |= {
        "tokenizer_class": "XLMRobertaTokenizer" if model.is_roberta else "BertTokenizer",
        "model_max_length": model.positions,
    }
    write_documents(
        folder,
        {
            "config.json": encoder_config(model),
            "tokenizer.json": model.tokenizer,
            "tokenizer_config.json": settings,
        },
    )
    nest = "" if model.pooling != "rank" else "roberta." if model.is_roberta else "bert."
    tensors = {
        name if name.startswith("classifier") else nest + name: values
        for name, values in encoder_tensors(model).items()
    }
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def write_decoder_folder(folder: Path) -> None:
    """As Qwen3-Embedding: no head, no prefix, and a last token that is not the EOS."""
    random_model.write_hf(folder, QWEN3, "f32")
    tensors = load_file(folder / "model.safetensors")
    del tensors["lm_head.weight"]
    plain = {name.removeprefix("model."): values for name, values in tensors.items()}
    save_file(plain, folder / "model.safetensors", {"format": "pt"})
    tokenizer, last = vocabulary.tokenizer_json(QWEN3.vocab, is_llama=False), vocabulary.SPECIALS[0]
    closing = vocabularies.template(f"$A {last}", f"$A $B {last}", {last: QWEN3.vocab - 3})
    tokenizer["post_processor"] = {"type": "Sequence", "processors": [tokenizer["post_processor"], closing]}
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": vocabulary.SPECIALS[2],
        "pad_token": last,
    }
    write_documents(folder, {"tokenizer.json": tokenizer, "tokenizer_config.json": settings})


def write_modules(folder: Path, model: Embedder) -> None:
    paths = {"Transformer": "", "Pooling": "1_Pooling"} | (
        {"Normalize": "2_Normalize"} if model.normalize else {}
    )
    modules = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{name}"}
        for index, (name, path) in enumerate(paths.items())
    ]
    flags = {f"pooling_mode_{flag}": mode == model.pooling for mode, flag in POOLING_FLAGS.items()}
    documents = {
        "modules.json": modules,
        "1_Pooling/config.json": {"word_embedding_dimension": model.width, **flags},
    }
    if model.max_tokens:
        documents["sentence_bert_config.json"] = {"max_seq_length": model.max_tokens, "do_lower_case": False}
    write_documents(folder, documents)


def add_encoder_vocabulary(out: gguf.GGUFWriter, model: Embedder) -> None:
    tokenizer = model.tokenizer
    ids = {added["content"].strip("[<>]").lower(): added["id"] for added in tokenizer["added_tokens"]}
    kinds = [3 if index in ids.values() else 1 for index in range(len(tokenizer["model"]["vocab"]))]
    if model.is_roberta:
        tokens, scores = zip(*tokenizer["model"]["vocab"], strict=True)
        kinds[ids["unk"]] = 2
        out.add_token_scores(scores)
        out.add_add_space_prefix(True)
        out.add_remove_extra_whitespaces(False)
        out.add_precompiled_charsmap(base64.b64decode(tokenizer["normalizer"]["precompiled_charsmap"]))
    else:
        tokens = [
            token if kind == 3 else token[2:] if token.startswith("##") else "▁" + token
            for token, kind in zip(tokenizer["model"]["vocab"], kinds, strict=True)
        ]
        out.add_bool("tokenizer.ggml.normalizer.lowercase", True)
    out.add_tokenizer_model("t5" if model.is_roberta else "bert")
    out.add_tokenizer_pre("default")
    out.add_token_list(tokens)
    out.add_token_types(kinds)
    out.add_token_type_count(encoder_config(model)["type_vocab_size"])
    first, last = (ids["s"], ids["/s"]) if model.is_roberta else (ids["cls"], ids["sep"])
    specials = {
        "bos": first,
        "eos": last,
        "sep": last,
        "unk": ids["unk"],
        "pad": ids["pad"],
        "mask": ids["mask"],
    }
    for role, index in specials.items():
        getattr(out, f"add_{role}_token_id")(index)
    out.add_add_bos_token(True)
    out.add_add_eos_token(True)
    out.add_add_sep_token(model.is_roberta)


def write_encoder_gguf(path: Path, model: Embedder) -> None:
    is_nomic = model.model_type == "nomic_bert"
    out = gguf.GGUFWriter(path, "nomic-bert" if is_nomic else "bert")
    out.add_block_count(model.layers)
    out.add_context_length(model.positions)
    out.add_embedding_length(model.width)
    out.add_feed_forward_length(model.ffn)
    out.add_head_count(model.heads)
    out.add_layer_norm_eps(EPSILON)
    out.add_causal_attention(False)
    if is_nomic:
        out.add_rope_freq_base(1000)
        out.add_key_length(model.width // model.heads)
        out.add_value_length(model.width // model.heads)
    if model.pooling == "rank":
        out.add_classifier_output_labels(["LABEL_0"])
    else:
        out.add_pooling_type(gguf.PoolingType[model.pooling.upper()])
    add_encoder_vocabulary(out, model)
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH.NOMIC_BERT if is_nomic else gguf.MODEL_ARCH.BERT, model.layers
    )
    for name, values in encoder_tensors(model).items():
        if name.startswith("pooler."):
            continue  # even a reranker's
        if name.rpartition(".")[0] == "classifier":
            name = name.replace(".", ".out_proj.")
        skipped = 2 if model.is_roberta and "position" in name else 0
        out.add_tensor(names.get_name(name, (".weight", ".bias")), values[skipped:])
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def write_decoder_gguf(path: Path, model: Embedder) -> None:
    out = gguf.GGUFWriter(path, QWEN3.arch)
    random_model.add_gguf_metadata(out, QWEN3)
    random_model.add_usual_gguf_vocabulary(out, QWEN3)
    out.add_pooling_type(gguf.PoolingType[model.pooling.upper()])
    out.add_eos_token_id(QWEN3.vocab - 3)
    out.add_add_eos_token(True)
    random_model.finish_gguf(
        out, [one for one in shapes.tensors(QWEN3, "f32") if one.name != "output.weight"]
    )


def write_embedding_model(path: Path, model: Embedder | str = "bert") -> Path:
    """Writes GGUF for the suffix .gguf, and otherwise a folder. A name is a key of EMBEDDERS."""
    model = EMBEDDERS[model] if isinstance(model, str) else model
    is_encoder = model.model_type in CLASSES
    if path.suffix == ".gguf":
        (write_encoder_gguf if is_encoder else write_decoder_gguf)(path, model)
        return path
    if is_encoder:
        write_encoder_folder(path, model)
    else:
        write_decoder_folder(path)
    if model.pooling != "rank":
        write_modules(path, model)
    return path


def write_reranker(path: Path) -> Path:
    return write_embedding_model(path, "xlm_roberta_reranker")
