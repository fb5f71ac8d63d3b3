"""The main job: the official SDK, a real chat model, and three processes."""

import pytest

from support import real_model as real
from support.api_client import sdk

pytestmark = pytest.mark.slow

QUESTION = [{"role": "user", "content": "What is the capital of France? Answer in one sentence."}]


def test_the_sdk_streams_a_sensible_answer_from_three_processes(programs, real_model):
    workers = [programs.worker().address for _ in range(2)]
    server = programs.serve(
        "--model", real_model, "--quantize", "q8_0", "--nthreads", 1, "--workers", *workers
    )
    completions = sdk(server).chat.completions
    settings = {"model": "any", "temperature": 0, "max_tokens": 100}

    stream = completions.create(
        messages=QUESTION, stream=True, stream_options={"include_usage": True}, **settings
    )
    *chunks, last = stream
    answer = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert "Paris" in answer and "<|" not in answer
    assert len(chunks) > 4 and chunks[-1].choices[0].finish_reason == "stop"
    assert completions.create(messages=QUESTION, **settings).choices[0].message.content == answer

    history = [*QUESTION, {"role": "assistant", "content": answer}]
    follow_up = completions.create(
        messages=[*history, {"role": "user", "content": "What is the capital of Italy?"}], **settings
    )
    assert "Rome" in follow_up.choices[0].message.content
    # All of the first turn but its end token, which was never evaluated.
    assert follow_up.usage.prompt_tokens_details.cached_tokens == last.usage.total_tokens - 1


@pytest.mark.large_model
@pytest.mark.parametrize("name", [real.SMOLLM3, real.GRANITE])
def test_a_large_model_streams_a_right_answer_from_three_processes(programs, published_model, name):
    workers = [programs.worker("--nthreads", 1).address for _ in range(2)]
    flags = ["--model", published_model(name), "--quantize", "q8_0", "--nthreads", 1, "--workers", *workers]
    server = programs.serve(*flags, ready=False)
    server.wait_ready(real.LARGE_DEADLINE)
    chunks = list(
        sdk(server).chat.completions.create(
            model="any", messages=QUESTION, stream=True, temperature=0, max_tokens=40, reasoning_effort="none"
        )
    )
    answer = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert "Paris" in answer and "<" not in answer
    assert len(chunks) > 4 and chunks[-1].choices[0].finish_reason == "stop"
