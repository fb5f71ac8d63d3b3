"""A model that uses a thermometer as an agent's model would, for clients that cannot steer a parrot."""

import json
from pathlib import Path

from support.parrot import Parrot

READING = "21.5"
THOUGHT = "The thermometer will know."
ANSWER = f"It is {READING} degrees in the kitchen."
ARGUMENTS = {"room": "kitchen"}
SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}
QUESTION = {"role": "user", "content": "How warm is the kitchen?"}
GREETING = "Hello there, how can I help?"


# The model answers once the history has both its call and the result. It calls only a tool that it is shown.
TEMPLATE = (
    "{# It reasons: </think> #}{% set seen = namespace(call=false, result=false, tool=false) %}"
    "{% for tool in tools or [] %}{{ tool | tojson }}\n"
    "{% if tool.function.name == 'TOOL' %}{% set seen.tool = true %}{% endif %}{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}"
    "{% for call in m.tool_calls or [] %}<tool_call>\n{{ call.function | tojson }}\n</tool_call>"
    "{% if call.function.name == 'TOOL' %}{% set seen.call = true %}{% endif %}{% endfor %}<|im_end|>\n"
    "{% if m.role == 'tool' and 'READING' in m.content %}{% set seen.result = true %}{% endif %}"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% set cue = '|>' %}"
    "{% if enable_thinking is false %}{% set cue = '|></think>' %}{% endif %}"
    "{% if seen.call and seen.result %}<|answer|></think>{% elif seen.tool %}{{ '<|call' + cue }}"
    "{% else %}{{ '<|greet' + cue }}{% endif %}{% endif %}"
)


def words(text: str) -> list[str]:
    first, *others = text.split(" ")
    return [first, *(f" {word}" for word in others)]


def write(path: Path, tool: str = "get_temperature", arguments: dict = ARGUMENTS) -> Path:
    parrot = Parrot()
    call = [
        "<tool_call>",
        *words("\n" + json.dumps({"name": tool, "arguments": arguments}) + "\n"),
        "</tool_call>",
    ]
    for name, pieces in (("call", call), ("greet", words(GREETING))):
        parrot.learn(pieces, f"<|{name}|></think>")  # so that the server adds no end of reasoning
        parrot.learn(["<think>", *words(THOUGHT), "</think>", *pieces], f"<|{name}|>")
    parrot.learn(words(ANSWER), "<|answer|></think>")
    return parrot.write(path, TEMPLATE.replace("TOOL", tool).replace("READING", READING))
