"""The settings of `serve` for requests that give none."""

from support import agent_model
from support.api_client import CHAT, call, chat, rendered

SAMPLING = {"temperature": 1.7, "top_k": 90, "top_p": 0.99, "min_p": 0.001, "seed": 5, "max_tokens": 11}
HELLO = {"role": "user", "content": "Hello"}


def test_a_flag_does_what_the_field_would_in_every_api_and_a_field_wins(programs, tiny_model):
    flags = [part for name, value in SAMPLING.items() for part in (f"--{name.replace('_', '-')}", value)]
    server = programs.serve("--model", tiny_model, "--nthreads", 1, "--system", "Rule", *flags)
    plain = programs.serve("--model", tiny_model, "--nthreads", 1)

    def text(to, *messages: dict, **fields) -> str:
        return call(to, "POST", CHAT, {"messages": messages, **fields}).json["choices"][0]["message"][
            "content"
        ]

    expected = text(plain, {"role": "system", "content": "Rule"}, HELLO, **SAMPLING)
    assert text(server, HELLO) == expected
    assert (
        call(server, "POST", "/v1/responses", {"input": "Hello"}).json["output"][0]["content"][0]["text"]
        == expected
    )
    assert call(server, "POST", "/v1/messages", {"messages": [HELLO]}).json["content"][0]["text"] == expected
    assert (
        call(server, "POST", "/api/generate", {"prompt": "Hello", "stream": False}).json["response"]
        == expected
    )
    assert (
        call(server, "POST", "/v1/completions", {"prompt": "Hello"}).json["usage"]["completion_tokens"] == 11
    )

    own, fields = {"role": "system", "content": "Mine"}, {"temperature": 0.3, "seed": 6, "max_tokens": 14}
    assert text(server, own, HELLO, **fields) == text(plain, own, HELLO, **SAMPLING | fields)


def test_the_default_effort_gives_way_to_any_spelling_of_the_request(programs):
    model = agent_model.write(programs.folder / "agent.gguf")
    server = programs.serve("--model", model, "--nthreads", 1, "--reasoning-effort", "none")

    def reasons(**fields) -> bool:
        return "reasoning_content" in chat(server, **fields).json["choices"][0]["message"]

    assert not reasons()
    assert not reasons(thinking={"type": "disabled"})
    assert reasons(reasoning_effort="low") and reasons(think=True) and reasons(thinking={"type": "enabled"})
    assert reasons(chat_template_kwargs={"enable_thinking": True}) and reasons(reasoning={"max_tokens": -1})
    assert rendered(server, messages=[HELLO]).endswith("</think>")
    body = {"messages": [HELLO], "output_config": {"effort": "high"}, "max_tokens": 3}
    [block] = call(server, "POST", "/v1/messages", body).json["content"]
    assert block["text"] == "Hello there, how", "Anthropic's API reasons only for `thinking`"
