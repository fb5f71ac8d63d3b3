"""Several conversations stay cached across a cluster, and no bit of an answer depends on that."""

import random

import pytest

from support.api_client import call

FIELDS = {"model": "any", "max_tokens": 5, "seed": 1, "ignore_eos": True, "logprobs": 5}


def complete(server, prompt: list[int], **fields) -> tuple[dict, int]:
    answer = call(server, "POST", "/v1/completions", {"prompt": prompt, **FIELDS, **fields}).json
    return answer["choices"][0]["logprobs"], answer["usage"]["prompt_tokens_details"]["cached_tokens"]


def tokens(rng: random.Random, count: int) -> list[int]:
    return [rng.randrange(256) for _ in range(count)]


@pytest.mark.parametrize(("size", "kept"), [("100MB", 1100), ("1MB", 768), ("off", 40)])
def test_a_title_request_leaves_as_much_of_the_chat_as_the_budget_holds(programs, tiny_model, size, kept):
    # A position takes 1,024 bytes.
    server = programs.serve("--model", tiny_model, "--nthreads", 1, "--prefix-cache-size", size)
    rng = random.Random(1)
    system = tokens(rng, 40)
    chat = system + tokens(rng, 1060)
    assert complete(server, chat, max_tokens=1)[1] == 0
    assert complete(server, system + tokens(rng, 200))[1] == 40
    assert complete(server, chat + tokens(rng, 30))[1] == kept


@pytest.mark.parametrize("size", ["100MB", "0.7MB"])
def test_branching_conversations_on_three_nodes_give_a_cold_nodes_logprobs(programs, tiny_model, size):
    cold = programs.serve("--model", tiny_model, "--nthreads", 1)
    cluster = programs.serve(
        "--model", tiny_model, "--nthreads", 1, "--local-workers", 2, "--prefix-cache-size", size
    )
    rng = random.Random(size)
    seen, reused = [[]], 0
    for _ in range(50):
        earlier = rng.choice(seen[-8:])
        prompt = earlier[: rng.choice([len(earlier), rng.randint(0, len(earlier))])] + tokens(
            rng, rng.randint(1, 200)
        )
        logprobs, cached = complete(cluster, prompt)
        assert (logprobs, 0) == complete(cold, prompt, cache_prompt=False)
        seen.append(prompt)
        reused += cached
    assert reused > sum(map(len, seen)) / 3
