"""The requests whose answers are recorded. A case goes to a random model unless its name begins "parrot"."""

import json
import uuid
from collections.abc import Callable
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from support.api_client import CHAT, Answer, call
from support.parrot import Parrot
from support.programs import Process, Programs
from support.references import CASES
from support.tool_templates import TEMPLATES

PARROT = Parrot()
THINKS = PARROT.learn(["<think>", "Let me", " see.", "</think>", "Hello", " there"])
CALL = ["<tool_call>", '\n{"name": "time", "arguments": ', '{"city": "Oslo"}', "}\n</tool_call>"]
CALLS = PARROT.learn(CALL)
PARROT.learn([piece.replace("time", "date") for piece in CALL])  # for when only that tool is allowed
CALLS_TWICE = PARROT.learn([*(piece.replace("Oslo", "Rome") for piece in CALL), "\n", *CALL])
# Shows all that a template is given.
TELLING_TEMPLATE = (
    "{{ enable_thinking }} {{ reasoning_effort }} {{ own }}\n"
    "{% for m in messages %}{{ m.name }}{{ m.tool_call_id }}{{ m.reasoning_content }}{% endfor %}\n"
) + TEMPLATES["hermes"]


def start_servers(programs: Programs, random_model: Callable[..., Path]) -> dict[str, Process]:
    flags = ("--nthreads", 1, "--max-seq-len", 512, "--speculate", "off")
    model, worker = random_model(CASES["llama"], "f32"), programs.worker()
    parrot = PARROT.write(programs.folder / "parrot.gguf", TELLING_TEMPLATE)
    return {
        "random": programs.serve("--model", model, "--workers", worker.address, "--batch-size", 16, *flags),
        "parrot": programs.serve("--model", parrot, *flags),
    }


def post(path: str, **defaults: object) -> Callable[..., list]:
    """Makes cases of one request each. A case of several is their sum."""
    return lambda **fields: [("POST", path, defaults | fields)]


def get(path: str) -> list:
    return [("GET", path, None)]


HI = [{"role": "user", "content": "Hi"}]
BEGUN = [*HI, {"role": "assistant", "content": "Well"}]
CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Rome"]}}, "required": ["city"]}
FUNCTIONS = [
    {"name": "time", "description": "Tells it", "parameters": CITY, "strict": True},
    {"name": "date", "parameters": CITY},
]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
FLAT_TOOLS = [{"type": "function"} | function for function in FUNCTIONS]
DATE = {"type": "function", "function": {"name": "date"}}
ONLY_DATE = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [DATE]}}
ONE_CALL = {"parallel_tool_calls": False, "max_tokens": 99}
SCHEMA = {"name": "place", "description": "A place", "schema": CITY, "strict": True}
USAGE = {"stream": True, "stream_options": {"include_usage": True}}
LETTERS = {"logit_bias": dict.fromkeys(("97", "98", "99"), 100), "temperature": 0}  # repeats for penalties
# Favours the bytes } " and O, which keeps JSON short and its city Oslo.
CLOSING = {"logit_bias": {"125": 100, "34": 50, "79": 50}, "max_tokens": 60}
HISTORY = [
    {"role": "system", "content": "One"},
    {"role": "developer", "content": "Two"},
    {"role": "user", "name": "Ann", "content": [{"type": "text", "text": text} for text in ("A", "B")]},
    {"role": "assistant", "content": None, "reasoning_content": "Hm"}
    | {
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "time", "arguments": '{"a": 1}'}}
        ]
    },
    {"role": "tool", "tool_call_id": "c1", "content": "Noon"},
    {"role": "assistant", "content": "At noon", "reasoning": "So"},
    {"role": "user", "content": "Thanks"},
]
ITEMS = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "When?"}]},
    {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Let me ask"}]},
    {"type": "function_call", "call_id": "c1", "name": "time", "arguments": '{"city": "Oslo"}'},
    {"type": "function_call_output", "call_id": "c1", "output": "Noon"},
]

chat = post(CHAT, model="any", messages=HI, seed=1, max_tokens=6)
complete = post("/v1/completions", model="any", prompt="Hi", seed=1, max_tokens=3)
respond = post("/v1/responses", model="any", input="Hi", seed=1, max_output_tokens=2)
parrot_chat = post(CHAT, model="any", messages=HI, max_tokens=20)
parrot_respond = post("/v1/responses", model="any", input="Hi", max_output_tokens=20)
render = post("/apply-template", messages=HI)

API_CASES = {
    "health": get("/health"),
    "cluster": get("/cluster"),
    "models": get("/v1/models"),
    "one model": get("/v1/models/any/name"),
    "page": get("/") + get("/page/main.js"),
    "tokenize": post("/tokenize")(content="the<|im_end|>", add_special=True),
    "tokenize without special tokens": post("/tokenize")(content="<|im_end|>", parse_special=False),
    "tokenize with pieces": post("/tokenize")(content="thß", with_pieces=True),
    "detokenize": post("/detokenize")(tokens=[256, 101]),
    # Chat completions
    "chat": chat(user="a", metadata={}, store=True, functions=[], top_k=None, unknown=1),
    "chat streamed": chat(stream=True, max_tokens=2),
    "chat streamed with usage and logprobs": chat(**USAGE, max_tokens=1, logprobs=True, top_logprobs=1),
    "chat return_progress": chat(stream=True, return_progress=True, max_tokens=1),
    "chat logprobs": chat(logprobs=True, top_logprobs=2, max_tokens=2),
    "chat n": chat(n=2),
    "chat seed": chat(seed=2),
    "chat temperature": chat(temperature=0.2),
    "chat top_k": chat(top_k=3),
    "chat top_p": chat(top_p=0.5),
    "chat min_p": chat(min_p=0.7),
    "chat max_completion_tokens": chat(max_completion_tokens=3),
    "chat n_predict": chat(max_tokens=None, n_predict=4),
    "chat logit_bias": chat(**LETTERS),
    "chat repeat_penalty": chat(**LETTERS, repeat_penalty=2),
    "chat repetition_penalty": chat(**LETTERS, repetition_penalty=2, max_tokens=5),
    "chat repeat_last_n": chat(**LETTERS, repeat_penalty=2, repeat_last_n=1),
    "chat frequency_penalty": chat(**LETTERS, frequency_penalty=2),
    "chat presence_penalty": chat(**LETTERS, presence_penalty=2),
    "chat prefix cache": chat() + chat() + chat(cache_prompt=False),
    "chat json_object": chat(response_format={"type": "json_object"}, **CLOSING),
    "chat json_schema": chat(response_format={"type": "json_schema", "json_schema": SCHEMA}, **CLOSING),
    "parrot reasoning": parrot_chat(**THINKS),
    "parrot reasoning streamed": parrot_chat(**THINKS, stream=True),
    "parrot reasoning budget": parrot_chat(**THINKS, reasoning={"max_tokens": 2}, max_tokens=5),
    "parrot stop": parrot_chat(**THINKS, stop="the") + parrot_chat(**THINKS, stop=["x", "llo"]),
    "parrot ignore_eos": parrot_chat(**THINKS, ignore_eos=True, max_tokens=8),
    "parrot call": parrot_chat(**CALLS, tools=TOOLS),
    "parrot call streamed": parrot_chat(**CALLS, tools=TOOLS, stream=True),
    "parrot tool_choice none": parrot_chat(**CALLS, tools=TOOLS, tool_choice="none"),
    "parrot two calls": parrot_chat(**CALLS_TWICE, tools=TOOLS),
    "parrot parallel_tool_calls": parrot_chat(**CALLS_TWICE, tools=TOOLS, parallel_tool_calls=False),
    "parrot tool_choice required": parrot_chat(**THINKS, **ONE_CALL, tools=TOOLS, tool_choice="required"),
    "parrot tool_choice named": parrot_chat(**CALLS, **ONE_CALL, tools=TOOLS, tool_choice=DATE),
    "parrot allowed_tools": parrot_chat(**THINKS, **ONE_CALL, tools=TOOLS, tool_choice=ONLY_DATE),
    # What the template gets
    "parrot messages": render(messages=HISTORY, tools=TOOLS),
    "parrot continuing": render(messages=BEGUN)
    + render(messages=BEGUN, continue_final_message=False)
    + render(messages=BEGUN, add_generation_prompt=True)
    + render(add_generation_prompt=False),
    "parrot reasoning_effort": [
        request
        for effort in ("none", "minimal", "low", "medium", "high", "xhigh", "max")
        for request in render(reasoning_effort=effort)
    ],
    "parrot other spellings of reasoning": render(reasoning={"effort": "low"})
    + render(reasoning={"enabled": False})
    + render(enable_thinking=False)
    + render(think=True)
    + render(think="high")
    + render(chat_template_kwargs={"own": "mine", "enable_thinking": False}),
    # Completions
    "completion": complete(max_tokens=None),
    "completion streamed": complete(**USAGE, logprobs=1, max_tokens=2),
    "completion logprobs": complete(logprobs=2),
    "completion echo": complete(echo=True),
    "completion of several prompts": complete(prompt=["a", [98, 99]], n=2),
    # Responses
    "response": respond(instructions="Be brief.", temperature=0.5, top_p=0.5, truncation="auto", store=False),
    "response streamed": respond(stream=True, max_output_tokens=1),
    "response logprobs": respond(top_logprobs=1) + respond(include=["message.output_text.logprobs"]),
    "response json_schema": respond(
        text={"format": {"type": "json_schema"} | SCHEMA}, **CLOSING, max_output_tokens=60
    ),
    "parrot response tool_choice": parrot_respond(
        **CALLS, tools=FLAT_TOOLS, tool_choice={"type": "function", "name": "date"}, max_output_tokens=99
    ),
    "response continued": respond(input=[*HI, BEGUN[1] | {"status": "incomplete"}]) + respond(input=BEGUN),
    "parrot response items": parrot_respond(**THINKS, input=ITEMS, reasoning={"effort": "low"}),
    "parrot response streamed": parrot_respond(**THINKS, stream=True),
    "parrot response call streamed": parrot_respond(**CALLS, tools=FLAT_TOOLS[:1], stream=True),
    # Errors. What is only refused for now, such as embeddings, may come to work.
    "error in the JSON": [("POST", CHAT, "{")],
    "error in a value": chat(top_p=1.5),
    "error of a missing field": chat(messages=None),
    "error of an unsupported field": chat(web_search_options={}),
    "error in a schema": chat(
        response_format={"type": "json_schema", "json_schema": {"schema": {"$ref": "#/a"}, "strict": True}}
    ),
    "error of a long prompt": complete(prompt="a" * 600),
    "error in the route": get("/v1/nothing"),
    "error in the method": get(CHAT),
}

# Ids, times, the wording of errors, and what the machine or earlier requests decide.
VARYING = frozenset(
    """
    created created_at item_id call_id fresh_id system_fingerprint time_ms prompt_ms prompt_per_token_ms
    prompt_per_second predicted_ms predicted_per_token_ms predicted_per_second explanation generated_tokens
    weight_bytes_sent warnings node_name kernels weight_bytes memory_bytes compute_seconds wait_seconds
    bytes_sent bytes_received
    """.split()  # noqa: SIM905
)


def tell_apart(fields: dict) -> dict:
    """Renames the keys that vary in one kind of object and are fixed in others."""
    renamed = {}
    if isinstance(fields.get("id"), str) and fields.get("object") != "model":
        renamed["id"] = "fresh_id"
    if "code" in fields:
        renamed["message"] = "explanation"
    if "share" in fields:
        renamed["name"] = "node_name"
        temperature = fields.pop("temperature_celsius")
        assert temperature is None or isinstance(temperature, int | float)
    return {renamed.get(key, key): value for key, value in fields.items()}


def read_answer(answer: Answer) -> dict:
    kind = answer.headers.get_content_type()
    read = {"status": answer.status, "type": kind}
    if kind == "application/json":
        read["body"] = json.loads(answer.body, object_hook=tell_apart)
    elif kind == "text/event-stream":
        read["lines"] = [
            json.loads(line.removeprefix("data: "), object_hook=tell_apart)
            if line.startswith("data: {")
            else line
            for line in answer.body.decode().split("\n")
            if line and not line.startswith(":")
        ]
    return read


def answers_to(name: str, servers: dict[str, Process]) -> list[dict]:
    server = servers["parrot" if name.startswith("parrot") else "random"]
    alone = {"cache_salt": uuid.uuid4().hex}  # so that no other case's prompt is in the prefix cache
    answers = [
        read_answer(call(server, method, path, alone | body if isinstance(body, dict) else body))
        for method, path, body in API_CASES[name]
    ]
    if "json_schema" in name:  # the words in which the prompt shows a schema may change
        del answers[0]["body"]["usage"], answers[0]["body"]["timings"]
    return answers


def metrics_of(servers: dict[str, Process]) -> dict:
    """The type and the labels of each series, once there has been a reply."""
    answers_to("chat", servers)
    text = call(servers["random"], "GET", "/metrics").body.decode()
    return {
        sample.name: {"type": family.type, "labels": sorted(sample.labels)}
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if "temperature" not in sample.name  # which only some machines report
    }


def routes_of(servers: dict[str, Process]) -> dict:
    paths = call(servers["random"], "GET", "/openapi.json").json["paths"]
    return {path: dict.fromkeys(sorted({"get", "post"} & set(item)), True) for path, item in paths.items()}
