"""A prompt's logprobs, as evaluators ask for them."""

import json

import numpy as np
import pytest

from support.api_client import call, sdk

TEXT = "Naïve text, long enough for several batches of logits. " * 3
END = 511


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    return module_programs.serve(
        "--model", tiny_model, "--nthreads", 1, "--max-seq-len", 256, "--local-workers", 1
    )


def score(server, prompt, **fields):
    fields = {"echo": True, "logprobs": 2, "max_tokens": 0, **fields}
    return sdk(server).completions.create(model="any", prompt=prompt, **fields)


def test_each_token_has_the_logprob_that_it_would_have_been_generated_with(server):
    tokens = call(server, "POST", "/tokenize", {"content": TEXT}).json["tokens"]
    answer = score(server, TEXT)
    [choice] = answer.choices
    assert (choice.text, choice.finish_reason, answer.usage.completion_tokens) == (TEXT, "length", 0)
    logprobs = choice.logprobs
    assert (len(logprobs.tokens), logprobs.token_logprobs[0], logprobs.top_logprobs[0]) == (
        len(tokens),
        None,
        None,
    )
    for at in (1, 31, 32, 33, 64, 100, len(tokens) - 1):
        forced = (
            score(server, tokens[:at], echo=False, max_tokens=1, logit_bias={tokens[at]: 100})
            .choices[0]
            .logprobs
        )
        assert (logprobs.token_logprobs[at], logprobs.top_logprobs[at]) == (
            forced.token_logprobs[0],
            forced.top_logprobs[0],
        )
    for token, offset in zip(logprobs.tokens, logprobs.text_offset, strict=True):
        assert TEXT.startswith(token, offset) or TEXT[offset] == "ï"
    assert score(server, TEXT).choices == answer.choices, "a cached prompt is scored all the same"


def test_the_token_after_the_prompt_is_listed_even_if_it_ends_the_text(server):
    choices = score(server, [[1, 2, 3], [4, 5]], max_tokens=1, logit_bias={END: 100}).choices
    assert [len(choice.logprobs.token_logprobs) for choice in choices] == [4, 3]


def test_a_stream_tells_the_same(server):
    body = {"prompt": TEXT, "echo": True, "logprobs": 1, "max_tokens": 3, "seed": 1, "return_progress": True}
    whole = call(server, "POST", "/v1/completions", body).json["choices"][0]
    events = call(server, "POST", "/v1/completions", body | {"stream": True}).events[:-1]
    parts = [json.loads(event)["choices"][0] for event in events]
    assert "".join(part["text"] for part in parts) == whole["text"]
    for key, values in whole["logprobs"].items():
        assert [value for part in parts for value in part["logprobs"][key]] == values


def test_a_prompt_may_fill_the_context_which_the_models_route_tells(server):
    [model] = call(server, "GET", "/v1/models").json["data"]
    assert model["context_length"] == model["max_model_len"] == 256
    assert np.isfinite(score(server, [7] * 256).choices[0].logprobs.token_logprobs[1:]).all()
    assert call(server, "POST", "/v1/completions", {"prompt": [7] * 257, "max_tokens": 0}).status == 400
