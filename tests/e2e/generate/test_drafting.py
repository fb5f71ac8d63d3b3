"""Drafting changes nothing but the speed. The reference is one node with --speculate off."""

import json
import re
from dataclasses import replace

import pytest

from support import real_model as real
from support.api_client import call, chat, chat_body
from support.cluster_client import Stream, answer, replays
from support.random_model import write_family_gguf
from support.same_bits_models import MODELS
from support.shapes import SHAPES

# A random model that may write only a few letters soon repeats itself, but not for ever.
FEW_LETTERS = {"logit_bias": {ord(letter): 12 for letter in "abcd"}}
SCHEMA = {
    "type": "array",
    "items": {"type": "object", "properties": {"colour": {"enum": ["red", "green"]}}, "required": ["colour"]},
    "minItems": 3,
}
TOOL = {"type": "function", "function": {"name": "paint_the_fence", "parameters": SCHEMA["items"]}}
SETTINGS = [
    {},
    FEW_LETTERS,
    FEW_LETTERS | {"logprobs": True, "top_logprobs": 3},
    FEW_LETTERS | {"frequency_penalty": 0.1, "repeat_penalty": 1.05, "repeat_last_n": 8},
    FEW_LETTERS | {"stop": ["abab", "ccc"], "n": 2},
    {"top_k": 2, "presence_penalty": 0.2},
    {
        "response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": SCHEMA}},
        "logprobs": True,
    },
    {"tools": [TOOL], "tool_choice": "required"},
]
SMALL = replace(SHAPES["tiny"], layers=1)
# Otherwise what is drafted follows the steps' measured times, and on some machines no draft pays.
FIXED_COSTS = {"BRAMBLE_FIXED_STEP_COSTS": 1}


def replies_of(server) -> list[dict]:
    bodies = [
        chat_body("abcd" * 8, **{"max_tokens": 48, "seed": 5, "temperature": temperature} | settings)
        for settings in SETTINGS
        for temperature in (0, 0.9)
    ]
    return [call(server, "POST", "/v1/chat/completions", body).json for body in bodies]


def results(replies: list[dict]) -> str:
    return re.sub(
        r'"id": "\w+"', "", json.dumps([(reply["choices"], reply["usage"]) for reply in replies], indent=0)
    )


def total(replies: list[dict], field: str) -> int:
    return sum(reply["timings"][field] for reply in replies)


@pytest.mark.parametrize(
    ("shape", "workers", "split", "has_draft_model"),
    [
        ("tiny", 0, "auto", False),
        ("tiny", 2, "rows", False),
        ("tiny", 0, "auto", True),
        ("tiny", 2, "rows", True),
        ("tiny", 1, "layers", True),
        ("tiny-qwen3moe", 2, "rows", False),
    ],
)
def test_text_and_logprobs_are_the_same_with_drafts(
    programs, random_model, shape, workers, split, has_draft_model
):
    flags = ["--model", random_model(shape), "--nthreads", 1, "--split", split]
    expected = replies_of(programs.serve(*flags, "--speculate", "off"))
    assert total(expected, "draft_n") == 0

    flags += ["--draft-model", random_model(SMALL)] if has_draft_model else []
    server = programs.serve(*flags, "--local-workers", workers, env=FIXED_COSTS)
    found = replies_of(server)
    assert results(found) == results(expected)
    assert total(found, "draft_n") > total(found, "draft_n_accepted") > 0
    metrics = call(server, "GET", "/metrics").body.decode()
    assert f"bramble_draft_tokens_total {total(found, 'draft_n')}\n" in metrics
    assert f"bramble_draft_accepted_tokens_total {total(found, 'draft_n_accepted')}\n" in metrics


@pytest.mark.parametrize("nodes", [[], ["--local-workers", 2], ["--local-workers", 1, "--split", "layers"]])
def test_a_model_drafts_with_its_own_head_if_it_has_one(programs, random_model, nodes):
    shape, recipe = MODELS["qwen35moe-mixed"]
    model = write_family_gguf(programs.folder / "head.gguf", shape, shape.gguf(recipe, "nextn"))
    flags = ["--model", model, "--nthreads", 1]
    expected = replies_of(programs.serve(*flags, "--speculate", "off"))
    server = programs.serve(*flags, *nodes, env=FIXED_COSTS)
    found = replies_of(server)
    assert results(found) == results(expected)
    assert "its own draft head" in server.stderr
    headless = programs.serve("--model", random_model(shape, recipe), "--nthreads", 1, env=FIXED_COSTS)
    assert total(found, "draft_n") != total(replies_of(headless), "draft_n")


def test_fixed_costs_draft_the_same_tokens_however_long_a_step_takes(programs, tiny_model, random_model):
    def drafted(*flags: object) -> list[int]:
        flags += ("--model", tiny_model, "--draft-model", random_model(SMALL))
        return [reply["timings"]["draft_n"] for reply in replies_of(programs.serve(*flags, env=FIXED_COSTS))]

    assert drafted("--nthreads", 1) == drafted("--local-workers", 2)


def test_a_draft_reaches_the_last_slot_of_the_context_and_no_further(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--max-seq-len", 77, "--nthreads", 1, env=FIXED_COSTS)
    reply = chat(server, max_tokens=None, logit_bias={ord("a"): 100}).json
    assert reply["usage"]["total_tokens"] == 77
    assert reply["choices"][0]["message"]["content"] == "a" * reply["usage"]["completion_tokens"]
    assert reply["timings"]["draft_n_accepted"] > 0


def test_a_stream_with_drafts_survives_the_loss_of_a_worker(programs, tiny_model, random_model):
    flags = ["--model", tiny_model, "--nthreads", 1]
    expected = answer(programs.serve(*flags, "--speculate", "off"), 1500, temperature=0.3)
    workers = [programs.worker(), programs.worker()]
    flags += ["--draft-model", random_model(SMALL), "--worker-wait", 0.1]
    server = programs.serve(*flags, "--workers", *(worker.address for worker in workers), env=FIXED_COSTS)
    stream = Stream(server, 1500, temperature=0.3).read(10)
    workers[1].kill()
    assert stream.whole() == expected
    assert replays(server) == 1
    assert re.search(
        r"\nbramble_draft_accepted_tokens_total [1-9]", call(server, "GET", "/metrics").body.decode()
    )


def test_only_requests_with_the_same_salt_learn_of_each_other(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1)

    def timings(**fields: object) -> dict:
        return chat(server, "The code for the door is 7391.", **fields).json["timings"]

    assert [timings(cache_salt=salt)["cache_n"] > 0 for salt in ("a", "b", None, "a")] == [
        False,
        False,
        False,
        True,
    ]
    assert chat(server, cache_salt="x" * 1025).error["param"] == "cache_salt"


@pytest.mark.parametrize("name", [real.SMOLLM2, pytest.param(real.GRANITE, marks=pytest.mark.large_model)])
def test_a_real_model_copies_a_text_from_drafts(programs, published_model, name):
    text = "The ferry leaves the quay at nine, calls at the lighthouse, and is back before the tide turns."
    flags = ["inference", "--model", published_model(name), "--quantize", "q8_0", "--temperature", 0]
    flags += ["--max-tokens", 40, "--json", "--prompt", 3 * f"{text}\n" + "The ferry"]
    plain, drafted = (
        json.loads(
            programs.run(*flags, "--speculate", mode, env=FIXED_COSTS, timeout=real.LARGE_DEADLINE).stdout
        )
        for mode in ("off", "auto")
    )
    assert drafted["tokens"] == plain["tokens"]
    assert drafted["text"].startswith(text.removeprefix("The ferry"))
    assert drafted["accepted_tokens"] > plain["accepted_tokens"] == 0


@pytest.mark.parametrize("command", [["serve", "--port", 0], ["inference", "--prompt", "hi"], ["plan"]])
def test_a_draft_model_of_another_vocabulary_is_refused(programs, tiny_model, random_model, command):
    other = random_model(replace(SMALL, vocab=640))
    refusal = programs.run(*command, "--model", tiny_model, "--draft-model", other, check=False)
    assert refusal.returncode == 1
    assert re.search(
        r"draft model has another vocabulary .*: token \d+ is '.+' in .* and '.+' in", refusal.stderr
    )


def test_a_missing_draft_model_is_named(programs, tiny_model):
    flags = [
        "inference",
        "--prompt",
        "hi",
        "--max-tokens",
        1,
        "--model",
        tiny_model,
        "--draft-model",
        "./absent.gguf",
    ]
    assert re.search(r"--draft-model: .*absent\.gguf", programs.run(*flags, check=False).stderr)
    assert "--draft-model is not used" in programs.run(*flags, "--speculate", "off").stderr


def test_the_plan_leaves_the_root_room_for_the_draft_model(programs, tiny_model):
    def plan(memory: str, *flags: object) -> dict:
        nodes = ["--nodes", f"pi5:{memory}"]
        return json.loads(programs.run("plan", "--json", "--model", tiny_model, *nodes, *flags).stdout)

    alone, drafting = plan("8gb"), plan("8gb", "--draft-model", tiny_model)
    # Two layers of four KV heads of 32 values, for keys and values in f16, at 8,192 positions.
    least = alone["nodes"][0]["weight_bytes"] + 2 * 4 * 32 * 2 * 2 * 8192
    assert drafting["draft_memory_bytes"] >= least
    needs = [result["nodes"][0]["needed_memory_bytes"] for result in (alone, drafting)]
    assert needs[1] - needs[0] == drafting["draft_memory_bytes"]
