"""Small chat templates, one for each way of calling tools, with the real ones' demands on a conversation."""

from support.vocabulary import TEMPLATE


def with_calls(calls: str) -> str:
    return (
        "{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% if m.tool_calls %}" + calls + "{% endif %}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )


TEMPLATES = {
    "hermes": with_calls(
        "{# It reasons: </think> #}"
        "{% for call in m.tool_calls %}<tool_call>\n{{ call.function | tojson }}\n</tool_call>{% endfor %}"
    ),
    "llama3": with_calls(
        "{% if m.tool_calls | length > 1 %}{{ raise_exception('one call only') }}{% endif %}"
        "{% set f = m.tool_calls[0].function %}{{ {'name': f.name, 'parameters': f.arguments} | tojson }}"
    ),
    "mistral": with_calls(
        "{% if m.tool_calls[0].id | length != 9 %}{{ raise_exception('a bad id') }}{% endif %}"
        "[TOOL_CALLS]{{ m.tool_calls | map(attribute='function') | list | tojson }}"
    ),
    "generic": TEMPLATE,
}


def with_each_call(call: str) -> str:
    return with_calls("{% for f in m.tool_calls | map(attribute='function') %}" + call + "{% endfor %}")


def asking(request: str) -> str:
    """A template that leaves past calls out."""
    return request + with_calls("")


# By the name that the log gives. Their arguments are only near enough to be recognised.
DIALECT_TEMPLATES = {
    "Hermes": TEMPLATES["hermes"],
    "Llama 3": TEMPLATES["llama3"],
    "Mistral (list)": TEMPLATES["mistral"],
    "Mistral (named)": with_each_call("[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}"),
    "Qwen XML": with_each_call(
        "<tool_call><function={{ f.name }}>{% for k, v in f.arguments | items %}<parameter={{ k }}>{{ v }}"
        "{% endfor %}"
    ),
    "Gemma 4": with_each_call("<|tool_call>call:{{ f.name }}{{ f.arguments }}"),
    "harmony": with_each_call(" to=functions.{{ f.name }}<|channel|>commentary<|message|>{{ f.arguments }}"),
    "LFM": asking("List of tools: "),
    "SmolLM3": asking('<tool_call>\n{"name": ...'),
    "Granite 3": asking("Respond with <|tool_call|> followed by a JSON list."),
    "Granite 3.2": asking("<|tool_call|> followed by a JSON list. {# Here is my thought process: #}"),
    "generic": TEMPLATES["generic"],
}
