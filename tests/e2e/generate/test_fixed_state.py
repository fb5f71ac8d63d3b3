"""Recurrent layers, convolutions and sliding windows: caching, drafting, cancelling and losses change no bit.

The reference is one node that neither caches nor drafts.
"""

import random

import pytest

from support.api_client import call, chat
from support.cluster_client import Stream, answer, replays
from support.same_bits_models import MODELS

FIELDS = {"model": "any", "max_tokens": 12, "seed": 1, "ignore_eos": True, "logprobs": 3}
FEW_LETTERS = {"logit_bias": {ord(letter): 20 for letter in "abc"}}  # so that guesses are often right
FIXED_COSTS = {"BRAMBLE_FIXED_STEP_COSTS": 1}
# Like Qwen3.5's, it opens the reasoning for the model, and leaves it out of earlier turns.
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n?\n"
)


@pytest.fixture(scope="module", params=["qwen35moe-mixed", "gemma4_e2b-q4_0", "gpt_oss-q8_0", "lfm2moe-q4_0"])
def flags(request, random_model) -> list:
    return ["--model", random_model(*MODELS[request.param]), "--nthreads", 1, "--max-seq-len", 512]


@pytest.fixture(scope="module")
def plain(module_programs, flags):
    return module_programs.serve(*flags, "--speculate", "off")


def complete(server, prompt: list[int], **fields) -> tuple[dict, dict]:
    body = {"prompt": prompt, **FIELDS, **FEW_LETTERS, **fields}
    reply = call(server, "POST", "/v1/completions", body).json
    return reply["choices"][0]["logprobs"], reply["timings"]


@pytest.mark.parametrize("split", ["rows", "layers"])
def test_branching_conversations_with_drafts_give_a_cold_nodes_logprobs(programs, flags, plain, split):
    # The model drafts for itself, so a draft model's state is undone too.
    cluster = programs.serve(
        *flags, "--local-workers", 2, "--split", split, "--draft-model", flags[1], env=FIXED_COSTS
    )
    rng = random.Random(1)
    seen, timings = [[rng.randrange(256) for _ in range(260)]], []
    for _ in range(14):
        earlier = rng.choice(seen[-4:])
        kept = rng.choice([len(earlier), len(earlier) - 3, rng.randint(0, len(earlier))])
        prompt = earlier[: min(kept, 420)] + [rng.choice(b"abc") for _ in range(rng.randint(1, 70))]
        logprobs, timing = complete(cluster, prompt)
        assert logprobs == complete(plain, prompt, cache_prompt=False)[0]
        seen.append(prompt)
        timings.append(timing)
    assert sum(timing["cache_n"] for timing in timings) > sum(map(len, seen)) / 3
    assert sum(timing["draft_n_accepted"] for timing in timings) > 0


def test_wrong_drafts_and_a_lost_worker_change_nothing(programs, flags, plain):
    expected = answer(plain, 400, **FEW_LETTERS)
    workers = [programs.worker(), programs.worker()]
    addresses = [worker.address for worker in workers]
    server = programs.serve(*flags, "--worker-wait", 0.1, "--workers", *addresses, env=FIXED_COSTS)
    for worker in workers:
        stream = Stream(server, 400, **FEW_LETTERS).read(2)
        worker.kill()
        assert stream.whole() == expected
    assert replays(server) > 0
    timings = chat(server, "abcab" * 6, max_tokens=60, seed=1, **FEW_LETTERS).json["timings"]
    assert timings["draft_n"] > timings["draft_n_accepted"] > 0


def test_a_cancelled_request_leaves_a_state_that_the_next_can_use(programs, flags, plain):
    server = programs.serve(*flags, "--local-workers", 1, env=FIXED_COSTS)
    prompt = "abcab" * 50
    Stream(server, 200, prompt, **FEW_LETTERS).read(3).close()
    fields = {"max_tokens": 40, "seed": 1, "logprobs": True, **FEW_LETTERS}
    after = chat(server, prompt, **fields).json
    assert after["timings"]["cache_n"] > 200
    assert after["choices"] == chat(plain, prompt, cache_prompt=False, **fields).json["choices"]


def test_the_next_turn_prefills_about_what_is_new(programs, flags, tmp_path):
    (template := tmp_path / "chat.jinja").write_text(TEMPLATE)
    server = programs.serve(*flags, "--chat-template-file", template, "--prefix-cache-size", "off")
    messages = [{"role": "user", "content": "x" * 150}]

    def ask(**fields) -> dict:
        body = {"model": "any", "messages": messages, "max_tokens": 260, "ignore_eos": True, "seed": 1}
        return call(server, "POST", "/v1/chat/completions", body | {"logprobs": True} | fields).json

    first = ask()["usage"]["prompt_tokens"]
    messages += [{"role": "assistant", "content": "Yes."}, {"role": "user", "content": "Why?"}]
    second = ask()
    assert first - 8 <= second["timings"]["cache_n"] < first
    assert second["choices"] == ask(cache_prompt=False)["choices"]

    # A schema is shown after the question, and is gone from there on the next turn.
    shaped = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"const": "y" * 150}}}
    ask(response_format=shaped, ignore_eos=False, cache_prompt=False)
    messages += [{"role": "assistant", "content": "So."}, {"role": "user", "content": "And?"}]
    assert ask(max_tokens=1)["timings"]["cache_n"] > first


def test_another_chat_starts_after_a_system_prompt_that_no_end_token_follows(programs, flags, tmp_path):
    (template := tmp_path / "chat.jinja").write_text("{% for m in messages %}{{ m.content }};{% endfor %}")
    server = programs.serve(*flags, "--chat-template-file", template)
    for question, cached in (("a" * 400, 0), ("b", 61)):
        messages = [{"role": "system", "content": "s" * 60}, {"role": "user", "content": question}]
        body = {"model": "any", "messages": messages, "max_tokens": 1}
        assert (
            cached
            <= call(server, "POST", "/v1/chat/completions", body).json["timings"]["cache_n"]
            <= cached + 1
        )
