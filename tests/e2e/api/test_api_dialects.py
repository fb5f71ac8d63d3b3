"""What a real template writes for a reply, as Jinja2 renders it, is read back as the same values."""

import json
import random
import re
from dataclasses import dataclass

import pytest
from transformers.utils.chat_template_utils import _compile_jinja_template

from support import real_model as real
from support.api_client import call, chat, chat_body, sdk
from support.parrot import Control, Parrot

PARAMETERS = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "code": {"type": "string", "pattern": "^[0-9]+$"},
        "unit": {"type": "string", "enum": ["C", "F"]},
        "count": {"type": "integer", "minimum": -5, "maximum": 9},
        "ratio": {"type": "number"},
        "Exact": {"type": "boolean"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "where": {"type": "object"},
    },
    "required": ["text"],
}
for schema in PARAMETERS["properties"].values():
    schema["description"] = "Any"
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Finds", "parameters": parameters}}
    for name, parameters in (
        ("find", PARAMETERS),
        ("find.all", PARAMETERS),
        ("now", {"type": "object", "properties": {}}),
    )
]
EVERY_TYPE = {
    "text": ' Zürich\'s "old" 😀 {a:1}, <b>\n\tx = [2]\n',
    "code": "007",
    "unit": "C",
    "count": -5,
    "ratio": 1.5e-07,
    "Exact": True,
    "note": None,
    "tags": ["1", "it's", 'a\\b "c"\n', ""],
    "where": {"at": [1, {"deep": False}], "none": None, "x y": {}},
}
ONE_CALL = [("find", EVERY_TYPE)]
THREE_CALLS = [("find.all", {"text": "12", "note": "true"}), ("now", {}), ("find", {"text": "", "tags": []})]
OUTSIDE_THE_SCHEMA = [
    {"text": "a", "code": "x7"},
    {"text": "a", "unit": "K"},
    {"text": "a", "count": 10},
    {"text": "a", "Exact": "yes"},
    {"text": "a", "tags": [1]},
    {"count": 1},
]
REASONING, CONTENT = "So a < b.\n\nThen é.", "It is [1] or <2>,\nI think."
USER = {"role": "user", "content": "Hello"}
END_OF_TURN = r"<\|(im_end|eot_id|end_of_text|call|return)\|>|</s>|<\|tool_response>|<turn\|>"
MARKER = r"""(<\|[a-z_"]+\|?>|<[a-z_]+\|>|</?think>|</?tool_call>|\[/?[A-Z_]+\])"""


@dataclass
class Template:
    name: str
    reasoning_field: str = ""
    has_content_with_calls: bool = True
    has_parallel_calls: bool = True


TEMPLATES = [
    Template("NousResearch-Hermes-3-Llama-3.1-8B-tool_use", has_content_with_calls=False),
    Template("Qwen-Qwen3-0.6B", "reasoning_content"),
    Template("ibm-granite-granite-4.1"),
    Template("meta-llama-Llama-3.1-8B-Instruct", "", False, False),
    Template("mistralai-Mistral-Nemo-Instruct-2407", has_content_with_calls=False),
    Template("unsloth-mistral-Devstral-Small-2507"),
    Template("Qwen3-Coder"),
    Template("Qwen3.5-4B", "reasoning_content"),
    Template("google-gemma-4-31B-it", "reasoning_content", has_content_with_calls=False),
    Template("openai-gpt-oss-120b", "thinking", False, False),
    Template("LFM2.5-8B-A1B", "thinking"),
]


def assistant(content: str, calls: list, **fields: str) -> dict:
    made = [
        {"id": f"call{index:05}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for index, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "content": content, **fields} | ({"tool_calls": made} if made else {})


def undated(prompt: str) -> str:
    return re.sub(r"(?i)date: .*", "", prompt)


def rendered(source: str, messages: list, opens_turn: bool, **variables: object) -> str:
    variables = {"bos_token": "<|endoftext|>", "eos_token": "<|im_end|>", "enable_thinking": True} | variables
    variables |= {"messages": messages, "tools": TOOLS, "add_generation_prompt": opens_turn}
    return undated(_compile_jinja_template(source).render(variables))


def reply_in(source: str, message: dict) -> str:
    """What the model would have to write after the prompt, less its end token."""
    prompt, whole = rendered(source, [USER], True), rendered(source, [USER, message], False)
    assert whole.startswith(prompt)
    return re.split(END_OF_TURN, whole.removeprefix(prompt))[0]


def tokens_of(text: str, longest: int, has_controls: bool, rng: random.Random) -> list[bytes]:
    pieces = []
    for index, part in enumerate(re.split(MARKER, text) if has_controls else [text]):
        rest = part.encode()
        while rest:
            size = len(rest) if index % 2 else rng.randint(1, longest)
            pieces.append(Control(rest) if index % 2 else rest[:size])
            rest = rest[size:]
    return pieces


def serve(programs, parrot: Parrot, source: str):
    markers = sorted(set(re.findall(MARKER, source)) - {"<|im_start|>", "<|im_end|>"})
    model = parrot.write(programs.folder / "parrot.gguf", source, markers)
    return programs.serve("--model", model, "--nthreads", 1, "--max-seq-len", 8192, "--speculate", "off")


def values_of(message) -> tuple:
    calls = [(one.function.name, json.loads(one.function.arguments)) for one in message.tool_calls or []]
    return getattr(message, "reasoning_content", ""), message.content or "", calls


def check_replies(programs, source: str, replies: dict[str, tuple], refused: list[str]):
    """Has a model say each text, cut in two ways. Returns its server."""
    rng, parrot = random.Random(1), Parrot()
    cases = [
        (parrot.learn(tokens_of(text, longest, has_controls, rng)), expected)
        for text, expected in replies.items()
        for longest, has_controls in ((12, True), (7, False))
    ]
    wrong = [(parrot.learn([text[:-1], text[-1]]), text) for text in refused]
    server = serve(programs, parrot, source)
    client = sdk(server)
    for script, expected in cases:
        body = chat_body(max_tokens=500, extra_body={"tools": TOOLS, "enable_thinking": True, **script})
        choice = client.chat.completions.create(**body).choices[0]
        assert values_of(choice.message) == expected
        assert choice.finish_reason == ("tool_calls" if expected[2] else "stop")
        with client.chat.completions.stream(**body) as stream:
            assert values_of(stream.get_final_completion().choices[0].message) == expected
    # Only the first of these is within the schema.
    for index, (script, text) in enumerate(wrong):
        answer = chat(server, tools=TOOLS, enable_thinking=True, logprobs=True, max_tokens=2, **script)
        said = "".join(entry["token"] for entry in answer.json["choices"][0]["logprobs"]["content"])
        assert (said == text) == (index == 0), text
    return server


def prompt_for(server, messages: list, **fields) -> str:
    answer = call(server, "POST", "/apply-template", {"messages": messages, "tools": TOOLS, **fields})
    assert answer.status == 200, answer.body
    return undated(answer.json["prompt"])


def results_of(message: dict) -> list[dict]:
    return [{"role": "tool", "tool_call_id": one["id"], "content": "7"} for one in message["tool_calls"]]


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template.name)
def test_a_real_templates_replies_parse_back(programs, shared_data, template):
    source = next(shared_data.glob(f"*/{template.name}.jinja")).read_text()
    reasoning = REASONING if template.reasoning_field else ""
    thought = {template.reasoning_field: reasoning} if reasoning else {}
    content = CONTENT if template.has_content_with_calls else ""
    calls = THREE_CALLS if template.has_parallel_calls else THREE_CALLS[:1]
    answer = reply_in(source, assistant(CONTENT, [], **thought))
    replies = {
        reply_in(source, assistant("", ONE_CALL, **thought)): (reasoning, "", ONE_CALL),
        reply_in(source, assistant(content, calls)): ("", content, calls),
        answer: (reasoning if reasoning in answer else "", CONTENT, []),  # Gemma's keeps it only for calls
    }
    refused = [
        reply_in(source, assistant("", [("find", one)])) for one in [{"text": "a"}, *OUTSIDE_THE_SCHEMA]
    ]
    unknown = reply_in(source, assistant("", [("finder", {"text": "a"})]))
    if unknown.startswith("{"):  # without a marker, it is only content
        replies[unknown] = ("", unknown, [])
    else:
        refused.append(unknown)
    server = check_replies(programs, source, replies, refused)

    # The reply goes back into the template as it came, reasoning and all.
    sent = assistant("", ONE_CALL, reasoning_content=reasoning)
    expected = rendered(source, [USER, assistant("", ONE_CALL, **thought), *results_of(sent)], True)
    assert prompt_for(server, [USER, sent, *results_of(sent)], enable_thinking=True) == expected


def as_objects(calls: list) -> list[str]:
    return [json.dumps({"name": name, "arguments": values}, ensure_ascii=False) for name, values in calls]


SPELLINGS = {
    real.SMOLLM3: lambda calls: "\n".join(f"<tool_call>\n{one}\n</tool_call>" for one in as_objects(calls)),
    real.GRANITE: lambda calls: f"<|tool_call|>[{', '.join(as_objects(calls))}]",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_calls_that_a_template_leaves_out_are_written_as_the_model_writes_them(
    programs, published_model, name
):
    folder, spell = published_model(name, weights=False), SPELLINGS[name]
    source = json.loads((folder / "tokenizer_config.json").read_text()).get("chat_template")
    source = source or (folder / "chat_template.jinja").read_text()
    replies = {spell(calls): ("", "", calls) for calls in (ONE_CALL, THREE_CALLS)}
    refused = [spell([("find", one)]) for one in [{"text": "a"}, *OUTSIDE_THE_SCHEMA]]
    server = check_replies(programs, source, replies, refused)
    sent = assistant("", ONE_CALL + THREE_CALLS)
    written = [USER, assistant(spell(ONE_CALL + THREE_CALLS), []), *results_of(sent)]
    assert prompt_for(server, [USER, sent, *results_of(sent)]) == rendered(source, written, True)


def test_harmony_gets_its_own_levels_of_effort_and_a_bound(programs, shared_data):
    source = (shared_data / "dialects" / "openai-gpt-oss-120b.jinja").read_text()
    parrot = Parrot()
    script = parrot.learn([Control(b"<|channel|>"), "analysis", Control(b"<|message|>"), *["so"] * 9])
    server = serve(programs, parrot, source)
    for asked, given in {"minimal": "low", "medium": "medium", "max": "high"}.items():
        assert prompt_for(server, [USER], reasoning_effort=asked) == rendered(
            source, [USER], True, reasoning_effort=given
        )
    no_thought = "<|start|>assistant<|channel|>analysis<|message|><|end|><|start|>assistant"
    assert prompt_for(server, [USER], reasoning_effort="none").endswith(no_thought)
    without_tools = prompt_for(server, [USER], reasoning_effort="none", tool_choice="none")
    assert without_tools.endswith(no_thought + "<|channel|>final<|message|>")

    sent = assistant("On it.", THREE_CALLS, reasoning_content="Hmm.")
    assert "<|message|>Hmm.\n\nOn it.<|end|>" in prompt_for(server, [USER, sent, *results_of(sent)])

    shaped = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"const": 7}}}
    answer = chat(server, **script, reasoning={"max_tokens": 5}, response_format=shaped, max_tokens=99)
    message = answer.json["choices"][0]["message"]
    assert (message["reasoning_content"], message["content"]) == ("soso", "7")


def test_gemma_is_shown_what_its_template_would_misplace_or_hide(programs, shared_data):
    source = (shared_data / "dialects" / "google-gemma-4-31B-it.jinja").read_text()
    sent = assistant("On it.", THREE_CALLS)
    server = serve(programs, Parrot(), source)
    expected = rendered(
        source, [USER, assistant("", THREE_CALLS, reasoning_content="On it."), *results_of(sent)], True
    )
    assert prompt_for(server, [USER, sent, *results_of(sent)], enable_thinking=True) == expected

    parameters = {"type": "object", "properties": {"type": {"type": "string", "enum": ["bug"]}}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": parameters}}]
    assert 'Parameter type: {"type":"string","enum":["bug"]}' in prompt_for(server, [USER], tools=tools)


def test_harmony_without_a_template_is_prompted_as_its_real_one_would(programs, shared_data):
    source = (shared_data / "dialects" / "openai-gpt-oss-120b.jinja").read_text()
    markers = ["<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|return|>", "<|call|>"]
    model = Parrot().write(programs.folder / "bare.gguf", "", markers)
    bare, real_one = programs.serve("--model", model, "--nthreads", 1), serve(programs, Parrot(), source)
    assert "dialect is harmony" in bare.stderr
    plain = {name: PARAMETERS["properties"][name] for name in ("text", "unit", "count", "Exact", "tags")}
    tools = [
        {"type": "function", "function": {"name": "find", "parameters": PARAMETERS | {"properties": plain}}},
        TOOLS[2],
    ]
    old, new = (assistant("", THREE_CALLS, reasoning_content=thought) for thought in ("Old.", "New."))
    messages = [
        {"role": "system", "content": "S"},
        USER,
        old,
        *results_of(old),
        assistant("7", []),
        USER,
        new,
        *results_of(new),
    ]
    for chat_so_far, fields in (
        ([USER], {"tools": None}),
        (messages, {"tools": tools, "reasoning_effort": "high"}),
    ):
        assert prompt_for(bare, chat_so_far, **fields) == prompt_for(real_one, chat_so_far, **fields)
