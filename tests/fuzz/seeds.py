"""Small valid inputs for each fuzz target, in the forms that the targets' comments give.

PYTHONPATH=tests .venv/bin/python tests/fuzz/seeds.py FOLDER
"""

import io
import json
import struct
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import gguf

from support import encoder_vocabularies, vocabulary
from support.embedding_models import Embedder, write_embedding_model
from support.random_model import write_model
from support.shapes import RopeScaling, Shape
from support.tool_templates import TEMPLATES

LEAST = Shape("llama", 32, 64, 1, 2, 1, 16, 262, context=64)
SCALED = replace(LEAST, rope_scaling=RopeScaling("llama3", 8, 16))
MIXTURE = replace(LEAST, arch="qwen3moe", experts=2, experts_used=1)
SHAPES = [SCALED, MIXTURE, replace(LEAST, arch="qwen2", tied=True, rope_scaling=RopeScaling("yarn", 4, 16))]

SCHEMAS = [
    {
        "type": "object",
        "properties": {"a": {"enum": [1, "x", None]}, "b": {"anyOf": [{"$ref": "#"}, {"const": True}]}},
        "required": ["a"],
        "additionalProperties": False,
    },
    {
        "type": "array",
        "prefixItems": [{"type": "integer", "minimum": -7, "maximum": 90}],
        "minItems": 1,
        "maxItems": 3,
    },
    {"type": ["string", "null"], "pattern": r"^[a-f\d]{2,4}(-\w+|é)?$", "maxLength": 9},
    {"$defs": {"d": {"type": "string", "format": "date-time"}}, "allOf": [{"$ref": "#/$defs/d"}]},
    {"type": "number", "exclusiveMinimum": 0.25, "exclusiveMaximum": 1e3},
    {"type": "integer", "multipleOf": 5},
]
JINJA = [
    "{% macro f(a, b=2) %}{{ a * b // 3 % 5 ** 2 }}{% endmacro %}{{ f(7) ~ 'x' * 3 }}{{ '%s' % 1.5 }}",
    "{% set n = namespace(v=[]) %}{% for m in messages[1:][::-1] if m.role != 'x' %}"
    "{% set n.v = n.v + [loop.index] %}{% if loop.last %}{% break %}{% endif %}{% else %}-{% endfor %}"
    "{{ n.v | join(',') | upper | indent(2) }}",
    "{{ messages | selectattr('role', 'in', ['user']) | map(attribute='content') | list | tojson }}",
    "{%- set s %} a b {% endset -%}{{ s.strip().split(' ')[-1].replace('b', 'cc') | default(1) | length }}"
    "{% for k, v in {'a': range(1, 9, 2) | list}.items() %}{{ v | sort | first is odd }}{% endfor %}",
    "{{ strftime_now('%d %b %Y') }}{{ '{} {}'.format(1, none) }}{{ 2.5 | int if tools is defined else 0 }}",
]
CALL = '{"name": "f", "arguments": {"s": "}\\\\"}}'
# One for each dialect, in the order of dialects/list.h.
REPLIES = [
    f"\n<think>\nso\n</think>\n\nOn it.\n<tool_call>\n{CALL}\n</tool_call>",
    "<think>so<tool_call>\n<function=go>\n<parameter=s>\n1\n</parameter>\n<parameter=n>\nNone\n</parameter>\n"
    "</function>\n</tool_call>\n<function=f><parameter=a>\n[1, {}]\n</parameter></function>",
    f"[TOOL_CALLS] [{CALL}, {CALL}]",
    '[THINK]so[/THINK]On it.[TOOL_CALLS]f[ARGS]{"s": "]"}[TOOL_CALLS]go[CALL_ID]a1[ARGS]{}',
    '<|python_tag|>{"name": "go", "parameters": {}}; {"name": "f", "parameters": {"n": [1]}}',
    '<|channel>thought\nso<channel|><|tool_call>call:f{a:[1,{b:None}],<|"|>:<|"|>:<|"|>"<|"|>}<tool_call|>',
    "<|channel|>analysis<|message|>so<|end|><|start|>assistant<|channel|>commentary<|message|>On it.<|end|>"
    '<|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json<|message|>{"a": 1}',
    r"""<|tool_call_start|>[f(a='it's \x41\ud83d\ude00', b={'c': [True, "\""]}), go()]<|tool_call_end|>""",
    f"<tool_call>{CALL}</tool_call>",
    "Here is my thought process: so Here is my response: Yes.",
    f"<think>so</think><response>On it.</response><|tool_call|>[{CALL}]",
]
ENCODERS = [("bert", "cls"), ("xlm-roberta", "rank"), ("nomic_bert", "mean")]


def text(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def gguf_header(path: Path) -> bytes:
    return path.read_bytes()[: gguf.GGUFReader(path).data_offset]


def hugging_face(folder: Path) -> bytes:
    def compact(name: str) -> bytes:
        return text(json.loads((folder / name).read_text()))

    weights = (folder / "model.safetensors").read_bytes()
    header = weights[8 : 8 + int.from_bytes(weights[:8], "little")]
    index = {"weight_map": dict.fromkeys(json.loads(header).keys() - {"__metadata__"}, "model.safetensors")}
    advice = {"eos_token_id": [261], "do_sample": True, "temperature": 0.6, "top_k": 20}
    parts = [compact("config.json"), header, text(index), text(advice)]
    return b"\0".join([*parts, compact("tokenizer_config.json"), compact("tokenizer.json")])


def dllama(path: Path) -> bytes:
    model = path.read_bytes()
    header = model[: model[4]]
    return len(model).to_bytes(3, "big") + bytes([len(header)]) + header + path.with_suffix(".t").read_bytes()


def llamafile(is_zip64: bool) -> bytes:
    out = io.BytesIO(b"MZqFpD='\n")
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr(".args", "-m\nmodel.gguf\n")
        with archive.open("model.gguf", "w", force_zip64=is_zip64) as member:
            member.write(b"GGUF" + bytes(20))
    return out.getvalue()


def sentencepiece() -> dict:
    pieces = ["<unk>", "<s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "t", "h", "▁t", "▁th"]
    return {
        "added_tokens": [{"id": 1, "content": "<s>", "special": True}],
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False},
        "model": {
            "type": "BPE",
            "byte_fallback": True,
            "unk_token": "<unk>",
            "vocab": {piece: index for index, piece in enumerate(pieces)},
            "merges": [["▁", "t"], ["▁t", "h"]],
        },
    }


def requests() -> list[bytes]:
    function = {"name": "f", "description": "Does.", "parameters": SCHEMAS[0], "strict": True}
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
    user = {"role": "user", "content": [{"type": "text", "text": "hi"}]}
    history = [
        user,
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "2"},
    ]
    form = {"name": "x", "schema": SCHEMAS[1]}
    sampling = {"temperature": 0.5, "top_p": 0.9, "seed": 3, "stop": ["x"], "logit_bias": {"7": -3}, "n": 2}
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "hi"}]},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "2"},
    ]
    custom = {
        "type": "custom",
        "name": "c",
        "format": {"type": "grammar", "syntax": "regex", "definition": "a+"},
    }
    blocks = [
        user,
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "image"}]}],
        },
    ]
    bodies = [
        (
            0,
            {
                "messages": history,
                "tools": [{"type": "function", "function": function}],
                "tool_choice": "required",
            },
        ),
        (
            0,
            {
                "messages": [user],
                "response_format": {"type": "json_schema", "json_schema": form},
                "reasoning_effort": "low",
            },
        ),
        (
            0,
            {
                "messages": [user, {"role": "assistant", "content": "So"}],
                "stream": True,
                "logprobs": True,
                **sampling,
            },
        ),
        (
            1,
            {
                "input": items,
                "instructions": "Be brief.",
                "tools": [{"type": "function", **function}],
                "stream": True,
            },
        ),
        (
            1,
            {
                "input": "hi",
                "truncation": "auto",
                "tools": [{"type": "namespace", "name": "n", "tools": [custom]}],
            },
        ),
        (2, {"prompt": "def f(", "suffix": "):"}),
        (2, {"prompt": ["ab", [1, 2]], "echo": True, "logprobs": 2, "max_tokens": 0}),
        (
            3,
            {
                "input_prefix": "a",
                "input_suffix": "b",
                "input_extra": [{"text": "c"}],
                "response_fields": ["content"],
            },
        ),
        (
            4,
            {
                "system": user["content"],
                "messages": blocks,
                "tools": [{"name": "f", "input_schema": SCHEMAS[0]}],
            },
        ),
        (
            4,
            {
                "messages": [user],
                "thinking": {"type": "enabled", "budget_tokens": 9},
                "stop_sequences": ["x"],
                "stream": True,
            },
        ),
        (
            5,
            {
                "messages": [{"role": "user", "content": "hi"}, *history[1:]],
                "tools": [{"function": function}],
                "options": sampling,
            },
        ),
        (6, {"prompt": "hi", "system": "s", "format": SCHEMAS[1], "context": [1], "think": True}),
        (1, {"input": "hi", "text": {"format": {"type": "json_schema", **form}}, "max_output_tokens": 20}),
        (2, {"prompt": ["a", "b"], "max_tokens": 3, "logprobs": 2, **sampling}),
        (2, {"prompt": [1, 2], "stream": True, "stream_options": {"include_usage": True}}),
    ]
    return [bytes([route]) + text({"model": "m", **body}) for route, body in bodies]


def assignment(ranks: int, experts: int, weight_type: int) -> bytes:
    """With a step of three tokens, in which the peers send only zeros."""

    def sequence(form: str, values: list) -> bytes:
        return struct.pack(f"<I{len(values)}{form}", len(values), *values)

    rope = struct.pack("<QIf", 16, 1, 1e4) + sequence("f", [2] * 8) + sequence("f", [])
    rope += struct.pack("<IffQff?", 2, 4, 1, 16, 32, 1, True)
    attention = struct.pack("<B4Q??ffQQ", 0, 4, 2, 16, 0, not experts, experts, 0, 0.1, 2, 3) + bytes(15)
    attention += struct.pack("<I", ranks % 2)  # the KV cache's type
    mixture = struct.pack("<B3Q?I??f?Q", 1, 96, experts, experts // 2, True, 0, False, False, 1, False, 0)
    layer = attention + (mixture if experts else struct.pack("<BQI", 0, 96, 1)) + struct.pack("<f", 1)
    one = struct.pack("<I", 1)
    spec = struct.pack("<3Q3f", 64, 70, 64, 1e-5, 1, 1) + one + rope + one + layer + bytes(15)
    matrices = {0, 2, 4, 5, 6, 12, 15, 16, 17}
    types = sequence("I", [weight_type if role in matrices else 0 for role in range(71)])
    peers = struct.pack("<I", ranks) + ranks * (sequence("B", list(b"pi")) * 2 + struct.pack("<H", 9999))
    plan = sequence("I", [1] * ranks) + sequence("I", []) + sequence("I", [0] * ranks)
    message = spec + types + struct.pack("<4Q", 64, 4, 64, 1) + peers + plan + bytes(50)
    step = struct.pack("<13Q", 0, 1, 3, 2, 0, 4, *[0] * 7)
    resume = struct.pack("<13Q", 1, 2, *[0] * 6, 1, *[0] * 4)
    return len(message).to_bytes(2, "big") + message + resume + step


def seeds(scratch: Path) -> dict[str, list[bytes]]:
    def models(suffix: str, recipe: str, shapes: list[Shape]) -> list[Path]:
        return [write_model(scratch / f"{shape.arch}{suffix}", shape, recipe) for shape in shapes]

    # A GGUF keeps Llama 3's scaling in a tensor, and zeros would not do there.
    headers = [gguf_header(path) for path in models(".gguf", "q4_0", [LEAST, *SHAPES[1:]])]
    pairs = models(".m", "q4_0", [SCALED, MIXTURE])
    tokenizers = [text(vocabulary.tokenizer_json(262, is_llama)) for is_llama in (False, True)]
    tokenizers += [text(sentencepiece()), pairs[0].with_suffix(".t").read_bytes(), headers[0]]
    encoders = [
        Embedder(kind, pooling, width=32, ffn=32, layers=1, positions=8) for kind, pooling in ENCODERS
    ]
    encoder_headers = [
        gguf_header(write_embedding_model(scratch / f"{one.model_type}.gguf", one)) for one in encoders
    ]
    encoder_folders = [write_embedding_model(scratch / one.model_type, one) for one in encoders]
    tokenizers += [
        text(encoder_vocabularies.wordpiece()),
        text(encoder_vocabularies.unigram("trimmed")),
        *encoder_headers[:2],
    ]
    return {
        "gguf": headers + encoder_headers,
        "safetensors": [hugging_face(folder) for folder in models("", "bf16", SHAPES) + encoder_folders],
        "dllama": [dllama(path) for path in pairs],
        "llamafile": [llamafile(False), llamafile(True)],
        "tokenizer": ["<s> the 12345 e\u0301's\r\n<|im_end|>\0".encode() + file for file in tokenizers],
        "jinja": [source.encode() for source in [*TEMPLATES.values(), *JINJA]],
        "schema": [b"\0" + text(schema) for schema in SCHEMAS],
        "reply": [bytes([dialect, 1, 0]) + reply.encode() for dialect, reply in enumerate(REPLIES)],
        "request": requests(),
        "protocol": [assignment(2, 0, 2), assignment(3, 4, 1)],
    }


def write_seeds(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for target, inputs in seeds(Path(scratch)).items():
            (folder / target).mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(inputs):
                (folder / target / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
