"""Version 1 of the shard cache, written down apart from the program.

A file's name and its checksums depend on the model file's inode and times, which no checkout keeps. So a
sample must be given a new key before a root can use it; its weights and their places stay as they are.
"""

import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gguf
import xxhash
from gguf import GGMLQuantizationType as Type

NUMERICS_VERSION = 1
STRIP_ROWS = 32
# In the order of their numbers: each role's name in GGUF, and the end of its name in transformers.
ROLES = {
    "token_embd.weight": "embed_tokens.weight",
    "output_norm.weight": "model.norm.weight",
    "output.weight": "lm_head.weight",
    "attn_norm.weight": "input_layernorm.weight",
    **{f"attn_{part}.{kind}": f"{part}_proj.{kind}" for kind in ("weight", "bias") for part in "qkv"},
    **{f"attn_{part}_norm.weight": f"{part}_norm.weight" for part in "qk"},
    "attn_output.weight": "o_proj.weight",
    "ffn_norm.weight": "post_attention_layernorm.weight",
    "ffn_gate_inp.weight": "mlp.gate.weight",
    **{f"ffn_{part}.weight": f"{part}_proj.weight" for part in ("gate", "up", "down")},
}
EMBEDDING, OUTPUT_NORM, OUTPUT, GATE = 0, 1, 2, 15


class Tensor(NamedTuple):
    role: int
    layer: int
    expert: int
    type: Type
    stored_type: Type
    rows: int  # a vector is one row
    columns: int
    offset: int  # in the model's file

    def bytes_of(self, rows: int) -> int:
        per_block, size = gguf.GGML_QUANT_SIZES[self.type]
        return rows * self.columns // per_block * size


def layer_of(name: str) -> int:
    return int(number[1]) if (number := re.search(r"\.(\d+)\.", name)) else 0


def gguf_tensors(file: Path) -> Iterator[Tensor]:
    for stored in gguf.GGUFReader(file).tensors:
        role = list(ROLES).index(re.sub(r"blk\.\d+\.|_exps", "", stored.name))
        columns, rows, experts = [*stored.shape.tolist(), 1, 1][:3]
        for expert in range(experts):
            kind, offset = stored.tensor_type, stored.data_offset + expert * stored.n_bytes // experts
            yield Tensor(role, layer_of(stored.name), expert, kind, kind, rows, columns, offset)


def dense_safetensors_as_q8_0(file: Path) -> Iterator[Tensor]:
    data = file.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, stored in json.loads(data[8:start]).items():
        if name != "__metadata__":
            (role,) = (number for number, end in enumerate(ROLES.values()) if name.endswith(end))
            rows, columns = [1, *stored["shape"]][-2:]
            kind, offset = Type[stored["dtype"]], start + stored["data_offsets"][0]
            yield Tensor(
                role, layer_of(name), 0, Type.Q8_0 if rows > 1 else kind, kind, rows, columns, offset
            )


def tensors_of(file: Path) -> list[Tensor]:
    """Sorted by role, layer and expert. A tied output repeats the embedding."""
    tensors = sorted(gguf_tensors(file) if file.suffix == ".gguf" else dense_safetensors_as_q8_0(file))
    if all(tensor.role != OUTPUT for tensor in tensors):
        tensors.append(tensors[0]._replace(role=OUTPUT))
    return sorted(tensors)


def stamp_of(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def name_of(tensors: list[Tensor], stamp: list[int]) -> str:
    """For a model in one file, whose stamp follows its first tensor."""
    rest = (number for tensor in tensors[1:] for number in tensor)
    return xxhash.xxh3_128_hexdigest(words(NUMERICS_VERSION, *tensors[0], *stamp, *rest))


def place_in_file(tensor: Tensor) -> tuple:
    part = {EMBEDDING: 0, OUTPUT_NORM: 2, OUTPUT: 2}.get(tensor.role, 1)
    return part, tensor.layer, tensor.expert if tensor.role >= GATE else -1, tensor.role


def rekey(data: bytes, tensors: list[Tensor], old_name: str, new_name: str, spoilt: bool = False) -> bytes:
    """Fails unless all that the file holds is strips with the right checksums for its old name.

    If `spoilt`, the output's strips get text in their rows, under checksums that are valid for that.
    """

    def checksum(name: str, place: tuple[int, int, int], rows: bytes) -> bytes:
        seed = xxhash.xxh3_64_intdigest(words(int(name[:16], 16), int(name[16:], 16), *place))
        return words(xxhash.xxh3_64_intdigest(rows, seed))

    result, offset = bytearray(data), 0
    for tensor in sorted(tensors, key=place_in_file):
        first = offset
        for row in range(0, tensor.rows, STRIP_ROWS):
            end = min(row + STRIP_ROWS, tensor.rows)
            slot = data[offset : offset + 8 + tensor.bytes_of(end - row)]
            if any(slot):
                assert slot[:8] == checksum(old_name, (first, row, end), slot[8:]), (tensor, row)
                rows = slot[8:]
                if spoilt and tensor.role == OUTPUT:
                    rows = b"info: ready\n" + rows[:-12]
                result[offset : offset + len(slot)] = checksum(new_name, (first, row, end), rows) + rows
            offset += 8 + tensor.bytes_of(min(STRIP_ROWS, tensor.rows))
    assert len(data) <= offset
    return bytes(result)
