"""Fill-in-the-middle. A prompt is known by the cache: the same tokens, sent as ids, are found there."""

import json

import pytest

from support.api_client import call
from support.parrot import Control, Parrot

MARKERS = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>")
CONTEXT = 256

parrot = Parrot()
MIDDLE = parrot.learn(["a,", " b"])
RUNS_ON = parrot.learn(["x", Control(b"<|other|>"), "y"])


@pytest.fixture(scope="module")
def server(module_programs):
    model = parrot.write(module_programs.folder / "parrot.gguf", markers=MARKERS)
    return module_programs.serve("--model", model, "--nthreads", 1, "--max-seq-len", CONTEXT)


def tokens_of(server, text: str, **fields) -> list[int]:
    return call(server, "POST", "/tokenize", {"content": text, **fields}).json["tokens"]


def assert_cached(server, tokens: list[int], count: int) -> None:
    usage = call(server, "POST", "/v1/completions", {"prompt": tokens, "max_tokens": 1}).json["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] + 1 == len(tokens) == count


def test_a_suffix_makes_the_prompt_that_qwen_coder_was_trained_on(server):
    answer = call(server, "POST", "/v1/completions", {"prompt": "def f(", "suffix": "):", **MIDDLE}).json
    assert (answer["choices"][0]["text"], answer["choices"][0]["finish_reason"]) == ("a, b", "stop")
    expected = tokens_of(server, "<|fim_prefix|>def f(<|fim_suffix|>):<|fim_middle|>")
    assert_cached(server, expected, answer["usage"]["prompt_tokens"])

    body = {"prompt": "def g(", "suffix": "):", "stream": False, "options": MIDDLE}
    answer = call(server, "POST", "/api/generate", body).json
    assert answer["response"] == "a, b"
    assert_cached(
        server,
        tokens_of(server, "<|fim_prefix|>def g(<|fim_suffix|>):<|fim_middle|>"),
        answer["prompt_eval_count"],
    )
    assert "insert" in call(server, "POST", "/api/show", {}).json["capabilities"]


def test_a_marker_in_the_code_stays_text(server):
    answer = call(
        server, "POST", "/infill", {"input_prefix": MARKERS[1], "input_suffix": "", "n_predict": 0}
    ).json
    prefix, suffix, middle = tokens_of(server, "".join(MARKERS[:3]))
    text = tokens_of(server, MARKERS[1], parse_special=False)
    assert_cached(server, [prefix, *text, suffix, middle], answer["tokens_evaluated"])


def test_markers_that_a_file_calls_normal_tokens_serve_too(programs):
    mistyped = Parrot()
    mistyped.learn(MARKERS[:3])
    server = programs.serve("--model", mistyped.write(programs.folder / "parrot.gguf"), "--nthreads", 1)
    answer = call(server, "POST", "/infill", {"input_prefix": "a", "input_suffix": "b", "n_predict": 0}).json
    assert_cached(
        server, [0, *tokens_of(server, "a"), 1, *tokens_of(server, "b"), 2], answer["tokens_evaluated"]
    )


def test_infill_takes_what_llama_vim_sends(server):
    body = {
        "input_prefix": "import os\n",
        "prompt": "f(",
        "input_suffix": ")",
        "input_extra": [{"filename": "a.py", "text": "def f(a, b): ...\n"}],
        "n_predict": 128,
        "n_indent": 0,
        "samplers": ["top_k", "top_p", "infill"],
        "t_max_predict_ms": 1000,
        "response_fields": ["content", "timings/predicted_n", "tokens_evaluated", "truncated", "absent"],
        **MIDDLE,
    }
    expected = tokens_of(
        server,
        "<|repo_name|>project\n<|file_sep|>a.py\ndef f(a, b): ...\n<|file_sep|>file\n"
        "<|fim_prefix|>import os\nf(<|fim_suffix|>)<|fim_middle|>",
    )
    answer = call(server, "POST", "/infill", body).json
    assert answer == {
        "content": "a, b",
        "timings/predicted_n": 3,
        "tokens_evaluated": len(expected),
        "truncated": False,
    }
    assert_cached(server, expected, len(expected))
    events = call(server, "POST", "/infill", body | {"stream": True, "response_fields": None}).events
    assert [(event["content"], event["stop"]) for event in map(json.loads, events)] == [
        ("a,", False),
        (" b", False),
        ("", True),
    ]


def test_a_long_file_loses_what_is_furthest_from_the_gap(server):
    prefix, suffix = (
        "".join(f"{number:04}," for number in range(99)),
        "".join(f"{number:04};" for number in range(99)),
    )
    body = {
        "input_prefix": prefix,
        "input_suffix": suffix,
        "input_extra": [{"text": "x"}],
        "n_predict": 52,
        **MIDDLE,
    }
    answer = call(server, "POST", "/infill", body).json
    assert answer["truncated"]
    expected = tokens_of(server, f"<|fim_prefix|>{prefix[-150:]}<|fim_suffix|>{suffix[:50]}<|fim_middle|>")
    assert_cached(server, expected, answer["tokens_evaluated"])


def test_the_middle_ends_at_the_next_file(server):
    [separator] = tokens_of(server, "<|file_sep|>")
    answer = call(
        server, "POST", "/infill", {"input_prefix": "a", "input_suffix": "", "logit_bias": {separator: 100}}
    ).json
    assert (answer["content"], answer["stop_type"], answer["tokens_predicted"]) == ("", "eos", 1)


def test_a_control_token_among_the_stop_strings_ends_a_completion(server):
    def text(*stop: str) -> str:
        body = {"prompt": "a", "stop": stop, **RUNS_ON}
        return call(server, "POST", "/v1/completions", body).json["choices"][0]["text"]

    assert (text(), text("<|other|>"), text("<|file_sep|>", "<|")) == ("xy", "x", "xy")


def test_a_model_without_the_tokens_says_so(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1)
    error = call(server, "POST", "/v1/completions", {"prompt": "a", "suffix": "b"}).error
    assert (error["param"], "no tokens for filling in the middle" in error["message"]) == ("suffix", True)
