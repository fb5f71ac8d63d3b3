"""A tool's arguments reach the client as the model meant them."""

import json

from support.api_client import chat
from support.parrot import Parrot

LIGHT = {
    "type": "object",
    "properties": {
        **{name: {"type": "string"} for name in ("name", "area", "floor", "color")},
        "brightness": {"type": "integer", "minimum": 0, "maximum": 100},
    },
}


def test_arguments_come_in_the_models_own_order_unless_strict(programs):
    parrot = Parrot()
    opening = '<tool_call>\n{"name": "set_light", "arguments": {"brightness": 40'
    script = parrot.learn([opening, ', "color": "red"', ', "name": "desk lamp"', "}}\n</tool_call>"])
    server = programs.serve("--model", parrot.write(programs.folder / "parrot.gguf"), "--nthreads", 1)

    def arguments(strict: bool) -> dict:
        function = {"name": "set_light", "parameters": LIGHT, "strict": strict}
        tools = [{"type": "function", "function": function}]
        answer = chat(server, tools=tools, parallel_tool_calls=False, max_tokens=300, **script)
        [made] = answer.json["choices"][0]["message"]["tool_calls"]
        return json.loads(made["function"]["arguments"])

    assert arguments(strict=False) == {"brightness": 40, "color": "red", "name": "desk lamp"}
    assert [*arguments(strict=True)] == ["brightness"]
