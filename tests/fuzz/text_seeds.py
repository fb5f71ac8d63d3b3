"""Schemas, chat templates, and a reply in each dialect."""

from fuzz.compact import compact
from support.tool_templates import DIALECT_TEMPLATES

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
# In the order of dialects/list.h, and by the names of DIALECT_TEMPLATES.
DIALECTS = [
    "Hermes",
    "Qwen XML",
    "Mistral (list)",
    "Mistral (named)",
    "Llama 3",
    "Gemma 4",
    "harmony",
    "LFM",
    "SmolLM3",
    "Granite 3.2",
    "Granite 3",
]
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
# A template without tools leads to a generic dialect if it holds such reasoning.
GENERIC_REASONING = [
    "<think>so</think>",
    "[THINK]so[/THINK]",
    "<|channel>thought\nso<channel|>",
    "<|channel|>analysis<|message|>so<|end|><|start|>assistant<|channel|>final<|message|>",
    "Here is my thought process: so Here is my response: ",
]


def jinja_seeds() -> list[bytes]:
    return [source.encode() for source in [*DIALECT_TEMPLATES.values(), *JINJA]]


def schema_seeds() -> list[bytes]:
    return [b"\0" + compact(schema) for schema in SCHEMAS]


def reply_seeds() -> list[bytes]:
    def told_by(template: str) -> bytes:
        return b"\x80" + template.encode() + b"\0"

    cases = [(bytes([number]), reply) for number, reply in enumerate(REPLIES)]
    cases += [
        (told_by(DIALECT_TEMPLATES[name]), reply) for name, reply in zip(DIALECTS, REPLIES, strict=True)
    ]
    cases += [
        (told_by("{{ messages[0].content }}" + reasoning), f"{reasoning}<tool_call>\n{CALL}\n</tool_call>")
        for reasoning in GENERIC_REASONING
    ]
    return [dialect + bytes([1, 0]) + reply.encode() for dialect, reply in cases]
