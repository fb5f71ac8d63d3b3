"""Compares small models as candidates for the quick start: tools, plain answers and memory.

    PYTHONPATH=tests .venv/bin/python tests/bench/small_models.py MODEL,QUANTIZE...

Each request is made with two seeds and the model's own sampling. A round trip counts if, under
"tool_choice": "auto", the model calls the right tool with the right value and then tells the result in words.
"""

import sys
import tempfile
from pathlib import Path

from support.api_client import call, chat_body
from support.paths import DOWNLOADS
from support.programs import Process, Programs
from support.real_model import LARGE_DEADLINE

SEEDS = (1, 2)


def tool(name: str, description: str, **parameters: str) -> dict:
    properties = {key: {"type": kind} for key, kind in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


TOOLS = [
    tool("get_weather", "Gives the current weather in a city.", city="string"),
    tool("get_stock", "Gives how many of a product are in the warehouse.", product="string"),
    tool("find_phone_number", "Looks up a person's phone number.", person="string"),
    tool("track_order", "Tells where an order is.", order_id="integer"),
]
# A question, the tool and a value that it needs, the tool's result, and what the answer must take from that.
TRIPS = [
    ("What is the weather in Oslo right now?", "get_weather", "oslo", '{"celsius": 17}', "17"),
    ("Do I need an umbrella in Lima today?", "get_weather", "lima", '{"sky": "hail"}', "hail"),
    ("How many bolts do we have in stock?", "get_stock", "bolt", '{"count": 342}', "342"),
    ("Check the warehouse for ladders.", "get_stock", "ladder", '{"count": 58}', "58"),
    ("What is the plumber's phone number?", "find_phone_number", "plumber", "555-0147", "0147"),
    ("I need to ring the dentist.", "find_phone_number", "dentist", "555-0162", "0162"),
    ("Where is order 7731?", "track_order", "7731", '{"place": "Leeds"}', "leeds"),
    ("Has my order, number 204, been sent?", "track_order", "204", '{"place": "Porto"}', "porto"),
]
QUESTIONS = [
    ("What is the capital of Australia?", "canberra"),
    ("What is 12 times 12?", "144"),
    ("Which planet is the largest?", "jupiter"),
    ("Who wrote Hamlet?", "shakespeare"),
    ("What is the chemical symbol of iron?", "fe"),
    ("Translate 'thank you' into German.", "danke"),
    ("How many days has a leap year?", "366"),
    ("Which Linux command lists the files in a folder?", "ls"),
]


def reply(server: Process, messages: list[dict], seed: int, **fields: object) -> dict:
    body = chat_body(messages=messages, seed=seed, max_tokens=80, **fields)
    return call(server, "POST", "/v1/chat/completions", body).json["choices"][0]["message"]


def makes_round_trip(server: Process, trip: tuple[str, ...], seed: int) -> bool:
    question, name, value, result, expected = trip
    messages = [{"role": "user", "content": question}]
    first = reply(server, messages, seed, tools=TOOLS)
    if not first.get("tool_calls"):
        return False
    made = first["tool_calls"][0]
    if made["function"]["name"] != name or value not in made["function"]["arguments"].lower():
        return False
    messages += [first, {"role": "tool", "tool_call_id": made["id"], "content": result}]
    last = reply(server, messages, seed, tools=TOOLS)
    return not last.get("tool_calls") and expected in last["content"].lower()


def knows(server: Process, question: str, expected: str, seed: int) -> bool:
    text = reply(server, [{"role": "user", "content": f"{question} Answer briefly."}], seed)["content"]
    return expected in "".join(letter if letter.isalnum() else " " for letter in text.lower()).split()


def main() -> None:
    print("| Model | Weights | Round trips | Plain answers | Memory |\n|---|---|---|---|---|")
    for model, quantize in (argument.split(",") for argument in sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
            flags = ("--model", model, "--quantize", quantize, "--cache-dir", DOWNLOADS / "cache")
            server = programs.serve(*flags, "--max-seq-len", 4096, ready=False)
            server.wait_ready(LARGE_DEADLINE)
            trips = [makes_round_trip(server, trip, seed) for trip in TRIPS for seed in SEEDS]
            answers = [knows(server, *question, seed) for question in QUESTIONS for seed in SEEDS]
            memory = call(server, "GET", "/cluster").json["nodes"][0]["memory_bytes"]
        scores = " | ".join(f"{sum(results)} of {len(results)}" for results in (trips, answers))
        print(f"| {model} | {quantize.upper()} | {scores} | {memory / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
