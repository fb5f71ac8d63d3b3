"""Chats that outgrow the context. The tiny model has a token for each byte."""

import itertools

import pytest

from support.api_client import CHAT, call

CONTEXT = 1024
SYSTEM = {"role": "system", "content": "Keep this rule."}


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1, "--max-seq-len", CONTEXT)


def turn(number: int) -> list[dict]:
    return [
        {"role": "user", "content": f"Q{number}" + "?" * (number % 7)},
        {"role": "assistant", "content": f"A{number}"},
    ]


def answer(server, messages: list[dict], **fields) -> dict:
    body = {
        "messages": messages,
        "truncation": "auto",
        "max_tokens": 4,
        "seed": 1,
        "logprobs": True,
        **fields,
    }
    return call(server, "POST", CHAT, body).json


def test_a_long_chat_goes_on_from_its_latest_turns_and_mostly_from_the_cache(server):
    history, counts, cached = [], [], []
    for number in range(120):
        question, reply = turn(number)
        truncated = answer(server, [SYSTEM, *history, question])
        counts.append(truncated["dropped_messages"])
        cached.append(truncated["timings"]["prompt_n"] < 60)
        assert counts[-1] % 2 == 0
        if number % 10 == 9:
            by_hand = answer(server, [SYSTEM, *history[counts[-1] :], question], truncation="disabled")
            assert truncated["choices"] == by_hand["choices"]
            assert "dropped_messages" not in by_hand
        if counts[-1]:
            assert CONTEXT * 0.2 < truncated["usage"]["prompt_tokens"] <= CONTEXT - 4
        history += [question, reply]
    assert counts == sorted(counts) and len(set(counts)) > 4
    assert all(
        hit
        for hit, (before, now) in zip(cached[1:], itertools.pairwise(counts), strict=True)
        if before == now
    )
    assert sum(cached) >= 0.9 * len(cached)


def test_room_is_left_for_the_reply(server):
    messages = [*itertools.chain(*map(turn, range(27))), turn(0)[0]]
    assert answer(server, messages)["dropped_messages"] == 0
    left = CONTEXT - answer(server, [{"role": "user", "content": "?"}])["usage"]["prompt_tokens"]
    for limit, room in ((None, left // 4), (400, 400), (10**6, left // 2)):
        usage = answer(server, messages, max_tokens=limit, logit_bias={"511": 100})["usage"]
        assert usage["prompt_tokens"] <= CONTEXT - room


def test_a_long_system_prompt_does_not_cost_a_short_chat_its_turns(server):
    messages = [{"role": "system", "content": "x" * (CONTEXT * 3 // 4)}, *turn(0), turn(1)[0]]
    assert answer(server, messages, max_tokens=400)["dropped_messages"] == 0


def test_an_agents_long_turn_keeps_its_question_and_its_latest_calls(server):
    steps = [
        message
        for number in range(30)
        for message in (
            {
                "role": "assistant",
                "tool_calls": [{"id": str(number), "function": {"name": "f", "arguments": "{}"}}],
            },
            {"role": "tool", "tool_call_id": str(number), "content": f"R{number}"},
        )
    ]
    question = turn(1)[0]
    truncated = answer(server, [SYSTEM, *turn(0), question, *steps])
    kept = steps[truncated["dropped_messages"] - 2 :]
    assert (kept[0]["role"], len(kept) > 2) == ("assistant", True)
    assert truncated["choices"] == answer(server, [SYSTEM, question, *kept], truncation="disabled")["choices"]


def test_responses_and_streams_say_so_too(server):
    items = [*itertools.chain(*map(turn, range(60))), turn(0)[0]]
    expected = answer(server, [SYSTEM, *items])["dropped_messages"]
    body = {"instructions": SYSTEM["content"], "input": items, "max_output_tokens": 4}
    assert call(server, "POST", "/v1/responses", body).error["code"] == "context_length_exceeded"
    response = call(server, "POST", "/v1/responses", body | {"truncation": "auto"}).json
    assert (response["truncation"], response["dropped_messages"]) == ("auto", expected)
    short = call(server, "POST", "/v1/responses", body | {"input": "Hi", "truncation": "other"}).json
    assert short["truncation"] == "disabled"
    stream = call(
        server,
        "POST",
        CHAT,
        {"messages": [SYSTEM, *items], "truncation": "auto", "max_tokens": 4, "stream": True},
    )
    assert f'"dropped_messages":{expected}' in stream.events[0]


def test_the_advice_for_a_prompt_that_cannot_fit_is_one_that_helps(server, programs, tiny_model):
    def advice(to, size: int) -> str:
        return answer(to, [*turn(0), {"role": "user", "content": "x" * size}])["error"]["message"]

    assert advice(server, CONTEXT).endswith("raise --max-seq-len")
    at_its_limit = programs.serve("--model", tiny_model, "--nthreads", 1, "--max-seq-len", 32768)
    assert advice(at_its_limit, 32768).endswith("use a model with a longer context")
