"""What each family's file fills in, and the pieces that they share."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from support.hf_layout import NAMES, Layout
from support.shapes import Shape, Tensor, matrix_type


class Given(NamedTuple):
    """A tensor like `Tensor`, but whose bytes do not follow from its name."""

    name: str
    kind: Type
    dims: tuple[int, ...]
    content: np.ndarray

    def data(self) -> np.ndarray:
        return self.content

    def values(self) -> np.ndarray:
        return gguf.dequantize(self.content, self.kind).astype(np.float32, copy=False)


AnyTensor = Tensor | Given
HfTensor = tuple[str, Type, np.ndarray]


def floats(name: str, values: np.ndarray) -> Given:
    return Given(name, Type.F32, values.shape, values.astype(np.float32))


def matrix(name: str, *dims: int, gain: float = 1.0) -> Tensor:
    """The recipe decides its type."""
    return Tensor(name, None, dims, gain)


def small(name: str, *dims: int, mean: float = 0.0, spread: float = 0.25) -> Given:
    """A tensor that GGUF keeps in F32. BF16 holds its values exactly, also once a norm's 1 is taken off."""
    values = np.random.default_rng(zlib.crc32(name.encode())).normal(mean, spread, dims)
    on_grid = (np.round(values * 128) / 128 + 0.0).astype(np.float32)  # adding 0 leaves no -0
    return floats(name, gguf.dequantize(gguf.quantize(on_grid, Type.BF16), Type.BF16))


def norm(name: str, size: int, mean: float = 1.0) -> Given:
    return small(f"{name}.weight", size, mean=mean, spread=mean / 4)


def renamed(tensor: AnyTensor, endings: dict[str, str]) -> AnyTensor:
    for old, new in endings.items():
        if tensor.name.endswith(old):
            return Given(tensor.name.removesuffix(old) + new, tensor.kind, tensor.dims, tensor.data())
    return tensor


def without(keys: dict, *names: str) -> dict:
    return {name: value for name, value in keys.items() if name not in names}


class Gguf(NamedTuple):
    architecture: str
    keys: dict  # without the architecture's prefix; an int is a UINT32, and a list of them INT32s
    tensors: list[AnyTensor]
    pre_tokenizer: str = "qwen2"
    extra_tokens: int = 0  # in the tokenizer, with no row in the embedding


def with_ollama_s_vision(file: Gguf) -> Gguf:
    """A sample of the tower's keys and tensors. Some of its names end as the text model's do."""
    keys = {"vision.block_count": 1, "vision.embedding_length": 32, "vision.attention.head_count": 1}
    tower = [
        Tensor("v.patch_embd.weight", Type.F16, (32, 3, 4, 4)),
        Tensor("v.blk.0.attn_q.weight", Type.F16, (32, 32)),
        Tensor("mm.input_projection.weight", Type.F16, (file.keys["embedding_length"], 32)),
    ]
    return file._replace(keys=file.keys | keys, tensors=tower + file.tensors)


@dataclass(frozen=True)
class Family(Shape, ABC):
    """A shape that knows its files. The tensors are made as GGUF holds them, and undone for transformers."""

    epsilon: float = 1e-6
    dense_ffn: int = 0  # in a mixture, the size of the feed-forward that is not routed
    query_gain: float = 1.0  # for Gemma 3 and gpt-oss; larger scores show smaller mistakes in RoPE

    # From a GGUF name to transformers', both without the layer. A name that has no suffix covers all.
    hf_names: ClassVar[dict[str, str]] = NAMES

    @property
    def mlp_size(self) -> int:
        return self.dense_ffn if self.experts else self.ffn

    @property
    def layouts(self) -> list[Layout]:
        """The ways in which its folders are saved, the published one first."""
        return [Layout(), Layout(modern=True)]

    @property
    def variants(self) -> dict[str, list[str] | None]:
        """Each form of its GGUF, with the options for which llama.cpp's converter writes it, if any."""
        return {"usual": [], "ollama": None}

    @abstractmethod
    def layer_tensors(self, layer: int) -> Iterator[AnyTensor]: ...

    @abstractmethod
    def own_keys(self) -> dict:
        """The GGUF keys beyond the usual ones, or in place of them. None removes one."""

    @abstractmethod
    def hf_config(self, layout: Layout) -> dict: ...

    @abstractmethod
    def as_variant(self, file: Gguf, variant: str, recipe: str) -> Gguf: ...

    def outer_tensors(self) -> Iterator[AnyTensor]:
        yield matrix("token_embd.weight", self.vocab, self.width)
        yield norm("output_norm", self.width)
        if not self.tied:
            yield matrix("output.weight", self.vocab, self.width)

    def unused_tensors(self) -> set[str]:
        """Those in the usual GGUF that no logit depends on."""
        return set()

    def attention_matrices(self, block: str, head_size: int, kv_heads: int, **rows: int) -> Iterator[Tensor]:
        """`rows` gives q, k or v another number of rows; with 0, it is left out."""
        usual = {"q": self.heads * head_size, "k": kv_heads * head_size, "v": kv_heads * head_size}
        for part, count in (usual | rows).items():
            if count:
                yield matrix(f"{block}attn_{part}.weight", count, self.width)
        yield matrix(block + "attn_output.weight", self.width, usual["q"])

    def mlp_matrices(self, block: str, size: int, suffix: str = "") -> Iterator[Tensor]:
        stack = (self.experts,) if suffix == "_exps" else ()
        yield matrix(f"{block}ffn_gate{suffix}.weight", *stack, size, self.width)
        yield matrix(f"{block}ffn_up{suffix}.weight", *stack, size, self.width)
        yield matrix(f"{block}ffn_down{suffix}.weight", *stack, self.width, size)

    def router(self, block: str) -> Given:
        return small(block + "ffn_gate_inp.weight", self.experts, self.width, spread=self.width**-0.5)

    def typed(self, tensors: list[AnyTensor], recipe: str) -> list[AnyTensor]:
        return [
            tensor._replace(kind=matrix_type(self, recipe, tensor.name, tensor.dims[-1], index))
            if tensor.kind is None
            else tensor
            for index, tensor in enumerate(tensors)
        ]

    def tensors(self, recipe: str) -> list[AnyTensor]:
        layers = [tensor for layer in range(self.layers) for tensor in self.layer_tensors(layer)]
        return self.typed([*self.outer_tensors(), *layers], recipe)

    def gguf(self, recipe: str, variant: str = "usual") -> Gguf:
        keys = {
            "block_count": self.layers,
            "context_length": self.context,
            "embedding_length": self.width,
            "feed_forward_length": self.mlp_size,
            "attention.head_count": self.heads,
            "attention.head_count_kv": self.kv_heads,
            "attention.key_length": self.head_size,
            "attention.value_length": self.head_size,
            "attention.layer_norm_rms_epsilon": self.epsilon,
            "rope.freq_base": float(self.rope_base),
        }
        if self.experts:
            keys |= {"expert_count": self.experts, "expert_used_count": self.experts_used}
            keys["expert_feed_forward_length"] = self.ffn
        if self.rope_scaling:
            keys["rope.scaling.type"] = self.rope_scaling.kind
            keys["rope.scaling.factor"] = float(self.rope_scaling.factor)
        keys = {name: value for name, value in (keys | self.own_keys()).items() if value is not None}
        file = Gguf(self.arch, keys, self.tensors(recipe))
        return file if variant == "usual" else self.as_variant(file, variant, recipe)

    def usual_config(self, model_type: str, class_name: str) -> dict:
        return {
            "architectures": [class_name],
            "model_type": model_type,
            "hidden_size": self.width,
            "intermediate_size": self.mlp_size,
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.kv_heads,
            "head_dim": self.head_size,
            "vocab_size": self.vocab,
            "max_position_embeddings": self.context,
            "rms_norm_eps": self.epsilon,
            "tie_word_embeddings": self.tied,
            "bos_token_id": self.vocab - 3,
            "eos_token_id": self.vocab - 1,
        }

    def nested_config(self, text: dict, model_type: str, class_name: str, **towers: dict | None) -> dict:
        outer = {"architectures": [class_name], "model_type": model_type, "tie_word_embeddings": self.tied}
        return outer | {"text_config": without(text, "architectures")} | towers

    def hf_values(self, part: str, values: np.ndarray) -> np.ndarray:
        """Undoes what the converter does to one tensor. `part` is its GGUF name without the layer."""
        return values

    def named_for_hf(self, tensors: list[AnyTensor], recipe: str) -> dict[str, tuple[Type, np.ndarray]]:
        named = {}
        for tensor in tensors:
            layer, part = "", tensor.name
            if part.startswith("blk."):
                _, index, part = part.split(".", 2)
                layer = f"model.layers.{index}."
            stem, _, suffix = part.rpartition(".")
            name = self.hf_names[part] if part in self.hf_names else f"{self.hf_names[stem]}.{suffix}"
            kind = Type.BF16 if recipe == "bf16" and tensor.kind == Type.F32 else tensor.kind
            named[layer + name] = kind, self.hf_values(part, tensor.values())
        return named

    def hf_tensors(self, recipe: str, layout: Layout) -> Iterator[HfTensor]:
        for name, (kind, values) in self.named_for_hf(self.tensors(recipe), recipe).items():
            yield name, kind, values


def arrange_experts(named: dict[str, tuple[Type, np.ndarray]], stacked: bool) -> Iterator[HfTensor]:
    """A name with {} stands for all experts: as one tensor each, or stacked with the gate above the up."""
    stacked_names = {
        "up_proj": "gate_up_proj",
        "w3": "gate_up_proj",
        "down_proj": "down_proj",
        "w2": "down_proj",
    }
    gates = None
    for name, (kind, values) in named.items():
        module, _, part = name.removesuffix(".weight").partition("{}.")
        if not part:
            yield name, kind, values
        elif not stacked:
            yield from ((name.format(expert), kind, rows) for expert, rows in enumerate(values))
        elif part not in stacked_names:
            gates = values
        else:
            is_up = stacked_names[part] == "gate_up_proj"
            yield module + stacked_names[part], kind, np.concatenate([gates, values], 1) if is_up else values


def nested(tensors: Iterator[HfTensor], towers: dict[str, tuple[int, ...]]) -> Iterator[HfTensor]:
    """As the text model of a multimodal checkpoint, beside a sample of its towers."""
    for name, kind, values in tensors:
        yield name.replace("model.", "model.language_model.", 1), kind, values
    for name, dims in towers.items():
        yield name, Type.F32, np.ones(dims, np.float32)
