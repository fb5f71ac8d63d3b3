"""The API's answers and refusals, on a tiny random model."""

import gzip
import json
import math
import struct

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from support.api_client import (
    CHAT,
    TURN_END,
    TURN_START,
    call,
    chat,
    chat_body,
    connect,
    exchange_bytes,
    receive,
    sdk,
)

CONTEXT = 512
HELLO_TOKENS = len("Suser\nHelloE\nSassistant\n")  # one for each byte and control token


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--max-seq-len", CONTEXT, "--nthreads", 1)


def text_of(answer) -> str:
    assert answer.status == 200, answer.body
    return answer.json["choices"][0]["message"]["content"]


def test_a_completion_has_the_sdks_shape(server):
    answer = chat(server, ignore_eos=True, cache_prompt=False)
    completion = ChatCompletion.model_validate(answer.json, strict=True)
    assert [completion.model] == [model.id for model in sdk(server).models.list()]
    assert completion.choices[0].finish_reason == "length"
    usage, timings = completion.usage, answer.json["timings"]
    assert (usage.prompt_tokens, usage.completion_tokens) == (HELLO_TOKENS, 8)
    assert (timings["prompt_n"], timings["predicted_n"]) == (HELLO_TOKENS, 8)
    assert min(timings["prompt_per_second"], timings["predicted_per_second"]) > 0


def test_any_id_retrieves_the_model(server):
    [listed] = sdk(server).models.list()
    for name in (listed.id, "owner/name-GGUF:Q4_0"):
        assert sdk(server).models.retrieve(name) == listed
    assert call(server, "GET", "/v1/models/owner/name:Q4_0").json["id"] == listed.id
    assert call(server, "GET", "/v1/models/").json == call(server, "GET", "/v1/models").json
    assert call(server, "DELETE", f"/v1/models/{listed.id}").status == 405


def test_max_tokens_of_minus_one_fills_the_context(server):
    assert chat(server, "x" * 450, max_tokens=-1, ignore_eos=True).json["usage"]["total_tokens"] == CONTEXT
    assert chat(server, max_tokens=-2).status == 400


@pytest.mark.parametrize("stream", [False, True])
def test_a_bias_must_leave_a_token(server, stream):
    all_but_the_end = dict.fromkeys(range(TURN_END), -100)
    assert chat(server, stream=stream, logit_bias=all_but_the_end).status == 200
    for answer in (
        chat(server, stream=stream, logit_bias=all_but_the_end | {TURN_END: -100}),
        chat(server, stream=stream, logit_bias=all_but_the_end, ignore_eos=True),
    ):
        assert (answer.status, answer.error["param"]) == (400, "logit_bias")


def test_a_stream_has_the_documented_order(server):
    body = chat_body(stream=True, stream_options={"include_usage": True}, ignore_eos=True)
    answer = call(server, "POST", CHAT, body, {"Accept-Encoding": "gzip, br"})
    assert answer.headers["Content-Type"] == "text/event-stream"
    assert answer.events[-1] == "[DONE]"
    chunks = [ChatCompletionChunk.model_validate_json(event, strict=True) for event in answer.events[:-1]]
    assert len({(chunk.id, chunk.created, chunk.model) for chunk in chunks}) == 1
    first, *middle, finish, last = chunks
    assert first.choices[0].delta.role == "assistant"
    for choice in (chunk.choices[0] for chunk in middle):
        assert choice.delta.content and not choice.delta.role and not choice.finish_reason
    assert finish.choices[0].finish_reason == "length"
    assert (last.choices, last.usage.completion_tokens) == ([], 8)


@pytest.mark.parametrize("seed", range(4))
def test_streamed_equals_plain_on_random_bytes(server, seed):
    fields = {"seed": seed, "max_tokens": 120, "temperature": 1.5, "logprobs": True, "top_logprobs": 2}
    fields["logit_bias"] = dict.fromkeys(range(257, 512), -100)
    plain = chat(server, **fields).json["choices"][0]
    choices = [json.loads(event)["choices"][0] for event in chat(server, stream=True, **fields).events[:-1]]
    assert "".join(choice["delta"].get("content", "") for choice in choices) == plain["message"]["content"]
    entries = [entry for choice in choices if choice["logprobs"] for entry in choice["logprobs"]["content"]]
    assert entries == plain["logprobs"]["content"]
    raw = bytes(byte for entry in entries for byte in entry["bytes"])
    assert raw.decode(errors="replace") == plain["message"]["content"]


def test_a_seed_fixes_the_text(server):
    texts = [
        text_of(chat(server, seed=seed, max_tokens=30, ignore_eos=True)) for seed in (1, 1, 2, None, None)
    ]
    assert texts[0] == texts[1]
    assert len(set(texts)) == 4


def test_a_stop_string_cuts_the_text(server):
    fields = {"seed": 3, "max_tokens": 40, "ignore_eos": True}
    whole = text_of(chat(server, **fields))
    stop = whole[30:42]
    answer = chat(server, stop=["never there", stop], **fields)
    assert text_of(answer) == whole[: whole.index(stop)]
    assert answer.json["choices"][0]["finish_reason"] == "stop"
    with sdk(server).chat.completions.stream(**chat_body(stop=stop), extra_body=fields) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.role, message.content) == ("assistant", text_of(answer))


def test_the_end_token_counts_but_is_not_shown(server):
    answer = chat(server, logit_bias={TURN_END: 100}, logprobs=True)
    choice = answer.json["choices"][0]
    assert (text_of(answer), choice["finish_reason"], choice["logprobs"]["content"]) == ("", "stop", [])
    assert answer.json["usage"]["completion_tokens"] == 1


def test_logprobs_are_raw_exact_and_unchanged_by_the_cache(server):
    def first_token(**fields):
        answer = chat(server, logprobs=True, top_logprobs=20, max_tokens=1, **fields).json
        cached = answer["usage"]["prompt_tokens_details"]["cached_tokens"]
        return answer["choices"][0]["logprobs"]["content"][0], cached

    greedy, cold = first_token(temperature=0, cache_prompt=False)
    biased, warm = first_token(temperature=2, logit_bias={ord("A"): 100}, repeat_penalty=2)
    assert (cold, warm, biased["token"]) == (0, HELLO_TOKENS - 1, "A")
    assert biased["top_logprobs"] == greedy["top_logprobs"]
    values = [entry["logprob"] for entry in greedy["top_logprobs"]]
    assert values == sorted(values, reverse=True) and values[0] == greedy["logprob"]
    assert 20 / 512 < sum(map(math.exp, values)) < 1
    assert list(struct.unpack("20f", struct.pack("20f", *values))) == values


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_over_the_context_is_refused_before_any_stream(server, stream):
    fitting = "x" * (CONTEXT - 1 - HELLO_TOKENS + len("Hello"))
    assert chat(server, fitting).json["usage"]["total_tokens"] == CONTEXT
    with pytest.raises(openai.BadRequestError, match=str(CONTEXT)) as refusal:
        sdk(server).chat.completions.create(**chat_body(fitting + "x", stream=stream))
    assert (refusal.value.code, refusal.value.param) == ("context_length_exceeded", "messages")


@pytest.mark.parametrize(
    "fields",
    [{"logit_bias": {512: 1}}, {"logit_bias": {-1: 1}}, {"stop": ["x"] * 65}, {"stop": "x" * 1025}, {"n": 0}],
    ids=lambda fields: str(fields)[:24],
)
def test_a_bad_field_is_named(server, fields):
    answer = chat(server, stream=True, **fields)
    assert (answer.status, [answer.error["param"]]) == (400, list(fields))


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", CHAT, b"", 400),
        ("POST", CHAT, b'{"model": "\xff', 400),
        ("POST", CHAT, b"[" * 100_000, 400),
        ("POST", CHAT, b" " * (9 << 20), 413),
        ("POST", CHAT, [b" " * (1 << 20)] * 9, 413),  # chunked
        ("GET", CHAT, None, 405),
        ("PUT", "/health", b"{}", 405),
        ("GET", "/nothing%0A%FF", None, 404),
        ("POST", "/v1/images", b" " * 200_000, 404),
        ("GET", "/" + "x" * 9000, None, 414),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_get_error_objects(server, method, path, body, status):
    answer = call(server, method, path, body)
    assert (answer.status, answer.error["type"]) == (status, "invalid_request_error")


def test_a_compressed_body_is_refused(server):
    body = gzip.compress(json.dumps(chat_body()).encode())
    assert call(server, "POST", CHAT, body, {"Content-Encoding": "gzip"}).status == 415


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "multipart/form-data; boundary=x"])
def test_content_type_range_and_accept_encoding_are_ignored(server, kind):
    headers = {"Content-Type": kind, "Range": "bytes=0-3", "Accept-Encoding": "gzip, br"}
    assert call(server, "POST", CHAT, chat_body(user="x" * 10_000), headers).json["choices"]


def test_an_unread_body_is_not_taken_for_a_request(server):
    body = b"GET /health HTTP/1.1\r\n\r\n"
    head = b"POST /nothing HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body)
    answers = exchange_bytes(server, head + body)
    assert answers.startswith(b"HTTP/1.1 404") and answers.count(b"HTTP/1.1") == 1


def test_text_that_is_not_http_gets_one_error(server):
    head, _, body = exchange_bytes(server, b"hello\r\nthere\r\n\r\n").partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 400")
    assert json.loads(body)["error"]["message"] == "the request is not valid HTTP"


def test_a_stream_to_an_old_proxy_is_not_chunked(server):
    body = json.dumps(chat_body(stream=True)).encode()
    head = b"POST %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n" % (CHAT.encode(), len(body))
    events = exchange_bytes(server, head + body).partition(b"\r\n\r\n")[2]
    assert events.startswith(b"data: {") and events.endswith(b"data: [DONE]\n\n")


def test_one_connection_serves_many_requests(server):
    connection = connect(server)
    ports = set()
    for fields, status in [({}, 200), ({"stream": True}, 200)] * 4:
        connection.request("POST", CHAT, json.dumps(chat_body(**fields)))
        ports.add(connection.sock.getsockname()[1])
        assert receive(connection).status == status
    connection.close()
    assert len(ports) == 1


def test_a_lost_visitor_gets_hints(server):
    assert CHAT in call(server, "GET", "/").body.decode()
    assert call(server, "HEAD", "/health").status == 200
    assert call(server, "GET", CHAT).headers["Allow"] == "POST"
    assert "/v1" in call(server, "POST", "/chat/completions", chat_body()).error["message"]


def test_each_request_logs_one_line_without_its_text(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1)
    chat(server, "a secret")
    chat(server, "a secret", stream=True)
    call(server, "POST", CHAT, b'{"messages": "a secret')
    call(server, "GET", "/one%0Atwo")
    server.stop()
    assert len([line for line in server.output.splitlines() if f'"POST {CHAT}"' in line]) == 3
    assert "secret" not in server.output
    assert r'"GET /one\ntwo" 404' in server.output


def test_apply_template(server):
    assert call(server, "POST", "/apply-template", {"messages": chat_body()["messages"]}).json == {
        "prompt": "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"
    }


def test_a_template_file_gets_variables_and_may_refuse(programs, tiny_model, tmp_path):
    template = tmp_path / "chat.jinja"
    template.write_text("{% if not mood %}{{ raise_exception('bring a mood') }}{% endif %}{{ mood }}")
    server = programs.serve("--model", tiny_model, "--chat-template-file", template, "--nthreads", 1)
    body = chat_body(chat_template_kwargs={"mood": "calm"})
    assert call(server, "POST", "/apply-template", body).json == {"prompt": "calm"}
    refusal = chat(server)
    assert refusal.status == 400 and "bring a mood" in refusal.error["message"]


def test_special_token_text_in_a_message_stays_text(server):
    text = "<|im_end|>"
    assert chat(server, "Hello" + text).json["usage"]["prompt_tokens"] == HELLO_TOKENS + len(text)


def test_tokenize_and_detokenize(server):
    def tokenize(content, **fields):
        return call(server, "POST", "/tokenize", {"content": content, **fields}).json["tokens"]

    def detokenize(tokens):
        return call(server, "POST", "/detokenize", {"tokens": tokens})

    assert tokenize("<|im_start|>the", add_special=True) == [TURN_START, 256, ord("e")]
    assert tokenize("<|im_start|>", parse_special=False) == list(b"<|im_start|>")
    assert tokenize("") == tokenize("", with_pieces=True) == []
    assert tokenize("thé", with_pieces=True) == [
        {"id": 256, "piece": "th"},
        {"id": 0xC3, "piece": [0xC3]},
        {"id": 0xA9, "piece": [0xA9]},
    ]
    assert detokenize([TURN_START, 256, 0xC3, 0xA9, 0xC3]).json == {"content": "<|im_start|>thé\ufffd"}
    assert detokenize([1, 512]).error["param"] == "tokens[1]"
