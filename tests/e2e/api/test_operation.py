"""The API key, browsers, metrics and the log."""

import contextlib
import http.client
import json
import re
import socket
import subprocess

import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.api_client import (
    CHAT,
    call,
    chat,
    chat_body,
    endless_body,
    exchange_bytes,
    sdk,
    send,
    wait_for_load,
)
from support.programs import DEADLINE, wait_until

KEY = "sk-0pen+sesame/42"
WITH_KEY = {"Authorization": f"Bearer {KEY}"}
APP = "http://localhost:3000"


@pytest.fixture(scope="module")
def plain(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1, "--allowed-hosts", "llm.example.com")


@pytest.fixture(scope="module")
def guarded(module_programs, tiny_model):
    flags = ("--nthreads", 1, "--cors-origins", APP, "--log-level", "debug")
    return module_programs.serve("--model", tiny_model, *flags, env={"BRAMBLE_API_KEY": KEY})


def scrape(server):
    """Each sample's value, by its name without the prefix and its labels' values."""
    answer = call(server, "GET", "/metrics")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    families = list(text_string_to_metric_families(answer.body.decode()))
    assert all(each.name.startswith("bramble_") and each.type != "unknown" for each in families)
    samples = [sample for family in families for sample in family.samples]
    values = {(each.name.removeprefix("bramble_"), *each.labels.values()): each.value for each in samples}
    assert len(values) == len(samples)
    return values


@pytest.mark.parametrize(
    "given", [None, KEY, "Bearer", f"Bearer {KEY[:-1]}", f"Bearer {KEY}2", f"Basic {KEY}"]
)
def test_a_wrong_key_is_refused(guarded, given):
    answer = call(guarded, "POST", CHAT, chat_body(), {"Authorization": given} if given else {})
    assert (answer.status, answer.error["code"]) == (401, "invalid_api_key")
    assert answer.headers["WWW-Authenticate"] == "Bearer"
    assert "sesame" not in answer.body.decode() + guarded.output


def test_only_health_and_the_page_need_no_key(guarded):
    for path in ("/cluster", "/metrics", "/v1/models", "/v1/models/x"):
        assert call(guarded, "GET", path).status == 401
        assert call(guarded, "GET", path, headers={"authorization": f"bearer  {KEY}"}).status == 200
    for path in ("/tokenize", "/detokenize", "/apply-template", "/nothing"):
        assert call(guarded, "POST", path, {}).status == 401
    assert [call(guarded, "GET", path).status for path in ("/", "/health", "/page/none")] == [200, 200, 404]


def test_the_sdk_and_the_banners_curl_line_send_the_key(guarded):
    with pytest.raises(openai.AuthenticationError):
        sdk(guarded).models.list()
    assert sdk(guarded).with_options(api_key=KEY).models.list().data
    line = guarded.wait_for_output(r"curl .*")[0].replace('"any"', '"any", "max_tokens": 1')
    env = {"BRAMBLE_API_KEY": KEY, "no_proxy": "*"}
    result = subprocess.run(line, shell=True, env=env, capture_output=True, timeout=DEADLINE, check=True)
    assert b'"choices"' in result.stdout


@pytest.mark.parametrize("key", [None, KEY])
def test_an_open_server_without_a_key_warns(programs, tiny_model, lan, key):
    server = programs.serve("--model", tiny_model, "--host", "0.0.0.0", env={"BRAMBLE_API_KEY": key})
    assert ("set BRAMBLE_API_KEY" in server.stderr) == (key is None)


@pytest.mark.parametrize("origin", [APP, "null"])
def test_cors_is_off_by_default(plain, origin):
    preflight = call(
        plain, "OPTIONS", CHAT, None, {"Origin": origin, "Access-Control-Request-Method": "POST"}
    )
    simple = call(plain, "POST", CHAT, chat_body(), {"Origin": origin, "Content-Type": "text/plain"})
    for answer in (preflight, simple):
        assert (answer.status, answer.error["code"]) == (403, "origin_not_allowed")
        assert "--cors-origins" in answer.error["message"]
        assert "Access-Control-Allow-Origin" not in answer.headers


def test_a_rebound_name_is_refused_but_only_for_browsers(plain):
    def post(host):
        return call(plain, "POST", CHAT, chat_body(), {"Host": host, "Origin": f"http://{host}"})

    refusal = post("evil.example")
    assert refusal.status == 403 and "--allowed-hosts" in refusal.error["message"]
    assert post("llm.example.com").status == post("raspberrypi.local:8080").status == 200
    assert call(plain, "POST", CHAT, chat_body(), {"Host": "evil.example"}).status == 200


def test_a_listed_origin_gets_preflights_answers_errors_and_streams(guarded):
    names = "authorization,content-type,x-stainless-os"
    asking = {"Origin": APP, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": names}
    preflight = call(guarded, "OPTIONS", CHAT, None, asking)
    assert preflight.headers["Access-Control-Allow-Headers"] == names
    assert "POST" in preflight.headers["Access-Control-Allow-Methods"]
    answers = [
        preflight,
        call(guarded, "POST", CHAT, chat_body(stream=True), {"Origin": APP, **WITH_KEY}),
        call(guarded, "POST", CHAT, b"{", {"Origin": APP, **WITH_KEY}),
        call(guarded, "POST", CHAT, chat_body(), {"Origin": APP}),
    ]
    assert [answer.status for answer in answers] == [204, 200, 400, 401]
    for answer in answers:
        assert answer.headers.get_all("Access-Control-Allow-Origin") == [APP]
        assert answer.headers["Vary"] == "Origin"
    assert call(guarded, "OPTIONS", CHAT, None, asking | {"Origin": APP + "0"}).status == 403


def test_metrics_add_up_to_what_clients_were_told(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1, "--local-workers", 1)
    fields = ({}, {"stop": "AAA", "logit_bias": {ord("A"): 100}}, {"max_tokens": 1})
    answers = [chat(server, **each).json for each in fields]
    chat(server, top_p=2)
    call(server, "GET", '/"made-up"')
    values = scrape(server)

    def total(part, name):
        return sum(answer[part][name] for answer in answers)

    assert values["http_requests_total", CHAT, "200"] == 3
    assert values["http_requests_total", CHAT, "400"] == values["http_requests_total", "other", "404"] == 1
    assert values["http_request_duration_seconds_bucket", CHAT, "+Inf"] == 4
    assert values["time_to_first_token_seconds_count",] == 3
    assert values["prompt_tokens_total",] == total("usage", "prompt_tokens")
    assert values["cached_tokens_total",] == total("timings", "cache_n") > 0
    assert values["generated_tokens_total",] == total("usage", "completion_tokens")
    assert values["decode_tokens_total",] == total("usage", "completion_tokens") - 3
    assert values["prefill_seconds_total",] == pytest.approx(total("timings", "prompt_ms") / 1000, abs=1e-5)
    assert values["decode_seconds_total",] == pytest.approx(total("timings", "predicted_ms") / 1000, abs=1e-5)
    root, worker = call(server, "GET", "/cluster").json["nodes"]
    for node in (root, worker):
        assert values["node_up", node["name"]] == 1
        assert values["node_share_ratio", node["name"]] == node["share"]
        assert values["node_weight_bytes", node["name"]] == node["weight_bytes"]
        assert values["node_resident_memory_bytes", node["name"]] > 0


def test_the_load_shows_during_a_reply(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1, "--max-seq-len", 32768)
    with contextlib.closing(send(server, endless_body())), contextlib.closing(send(server, endless_body())):
        wait_for_load(server, 1, 1)
        first = call(server, "GET", "/cluster").json
        assert (first["running"], first["waiting"]) == (1, 1)
        wait_until(
            lambda: call(server, "GET", "/cluster").json["generated_tokens"] > first["generated_tokens"],
            "more tokens",
        )
        values = scrape(server)
        assert values["ready",] == values["requests_running",] == values["requests_waiting",] == 1
        assert values["node_up", "root"] == 1


def test_metrics_answer_before_there_is_a_model(programs):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}", "no_proxy": "*"}
        server = programs.serve("--model", "owner/name", env=env, ready=False)
        assert server.health() == 503
        values = scrape(server)
        assert (values["ready",], values["http_requests_total", "/health", "503"]) == (0, 1)


def test_the_log_has_no_routine_requests_queries_or_stray_text(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1)
    for path in ("/", "/page/none", "/metrics", "/cluster", "/v1/models?key=secret"):
        call(server, "GET", path)
    exchange_bytes(server, b"a secret prompt\r\n\r\n")
    exchange_bytes(server, b"GET /?key=secret HTTP/9\r\n\r\n")
    server.stop()
    requests = re.findall(r'127\.0\.0\.1 "(.*)" (\d+) ', server.stderr)
    assert requests == [("GET /v1/models", "200"), ("-", "400"), ("-", "400")]
    assert "secret" not in server.output


def test_the_log_leaves_out_the_pages_polling_for_a_model_that_loads(programs, tiny_model):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}", "no_proxy": "*"}
        server = programs.serve("--model", tiny_model, "--models", "owner/name", env=env)
        silent_hub.settimeout(DEADLINE)
        with contextlib.closing(http.client.HTTPConnection(server.address)) as waiting:
            waiting.request("POST", "/v1/completions", json.dumps({"model": "owner/name", "prompt": "A"}))
            with silent_hub.accept()[0]:
                assert call(server, "GET", "/v1/models").json["data"][1]["status"] == "loading"
    server.stop()
    assert "POST /v1/completions" in server.stderr
    assert "GET /v1/models" not in server.stderr
