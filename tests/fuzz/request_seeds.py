"""Bodies for each reader of requests."""

from fuzz.compact import compact
from fuzz.text_seeds import SCHEMAS

# In the order of request.cpp.
ROUTES = [
    "chat",
    "responses",
    "completions",
    "infill",
    "messages",
    "ollama chat",
    "ollama generate",
    "apply-template",
    "tokenize",
    "detokenize",
    "count_tokens",
    "embeddings",
    "rerank",
    "ollama embed",
    "ollama embeddings",
    "unload by chat",
    "unload by generate",
]


def request_seeds() -> list[bytes]:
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
    long_text = "More Than The Model Takes"
    bodies: list[tuple[str, dict]] = [
        (
            "chat",
            {
                "messages": history,
                "tools": [{"type": "function", "function": function}],
                "tool_choice": "required",
            },
        ),
        (
            "chat",
            {
                "messages": [user],
                "response_format": {"type": "json_schema", "json_schema": form},
                "reasoning_effort": "low",
            },
        ),
        (
            "chat",
            {
                "messages": [user, {"role": "assistant", "content": "So"}],
                "stream": True,
                "logprobs": True,
                **sampling,
            },
        ),
        (
            "responses",
            {
                "input": items,
                "instructions": "Be brief.",
                "tools": [{"type": "function", **function}],
                "stream": True,
            },
        ),
        (
            "responses",
            {
                "input": "hi",
                "truncation": "auto",
                "tools": [{"type": "namespace", "name": "n", "tools": [custom]}],
            },
        ),
        ("completions", {"prompt": "def f(", "suffix": "):"}),
        ("completions", {"prompt": ["ab", [1, 2]], "echo": True, "logprobs": 2, "max_tokens": 0}),
        (
            "infill",
            {
                "input_prefix": "a",
                "input_suffix": "b",
                "input_extra": [{"text": "c"}],
                "response_fields": ["content"],
            },
        ),
        (
            "messages",
            {
                "system": user["content"],
                "messages": blocks,
                "tools": [{"name": "f", "input_schema": SCHEMAS[0]}],
            },
        ),
        (
            "messages",
            {
                "messages": [user],
                "thinking": {"type": "enabled", "budget_tokens": 9},
                "stop_sequences": ["x"],
                "stream": True,
            },
        ),
        (
            "ollama chat",
            {
                "messages": [{"role": "user", "content": "hi"}, *history[1:]],
                "tools": [{"function": function}],
                "options": sampling,
            },
        ),
        (
            "ollama generate",
            {"prompt": "hi", "system": "s", "format": SCHEMAS[1], "context": [1], "think": True},
        ),
        (
            "responses",
            {"input": "hi", "text": {"format": {"type": "json_schema", **form}}, "max_output_tokens": 20},
        ),
        ("completions", {"prompt": ["a", "b"], "max_tokens": 3, "logprobs": 2, **sampling}),
        ("completions", {"prompt": [1, 2], "stream": True, "stream_options": {"include_usage": True}}),
        ("apply-template", {"messages": history, "tools": [{"type": "function", "function": function}]}),
        (
            "tokenize",
            {"content": "é<|end|>", "add_special": True, "parse_special": False, "with_pieces": True},
        ),
        ("detokenize", {"tokens": [104, 195, 257, 263]}),
        (
            "count_tokens",
            {"system": "s", "messages": blocks, "tools": [{"name": "f", "input_schema": SCHEMAS[0]}]},
        ),
        ("embeddings", {"input": ["É", long_text], "dimensions": 2, "truncate": True}),
        ("embeddings", {"input": [[256, 1], [2, 257]], "encoding_format": "base64"}),
        ("rerank", {"query": "q", "documents": ["a", {"text": "b"}], "top_n": 1, "return_documents": True}),
        ("rerank", {"query": long_text, "documents": [long_text], "truncate": True}),
        ("ollama embed", {"input": ["a", long_text], "dimensions": 3, "truncate": True}),
        ("ollama embeddings", {"prompt": "a"}),
        ("unload by chat", {"messages": [], "keep_alive": 0}),
        ("unload by generate", {"model": "owner/M:latest", "keep_alive": "0s"}),
    ]
    return [bytes([ROUTES.index(route)]) + compact({"model": "m", **body}) for route, body in bodies]
