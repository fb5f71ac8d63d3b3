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
