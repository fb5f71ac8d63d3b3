"""The settings of `serve`, `worker` and `health`, each as a flag, as a variable and as a key."""

import contextlib
import json
import signal

import pytest

from support.api_client import call, chat, endless_body, send, wait_for_load
from support.cluster_client import cluster, states
from support.programs import free_port, wait_until

from .spelling import SOURCES, Speller, as_flags

KEY, OTHER_KEY = "a-key-for-these-tests-only", "another-key-for-these-tests"
ENDLESS = endless_body(n=128)


@pytest.fixture(params=SOURCES)
def bramble(request, programs) -> Speller:
    return Speller(programs, request.param)


@pytest.fixture
def bench(tiny_model) -> dict:
    """The settings of a short run."""
    counts = {"prompt_tokens": 0, "decode_tokens": 1, "repetitions": 1}
    return {"model": tiny_model, "nthreads": 1, "json": True} | counts


def test_the_address_and_health(bramble, programs, tiny_model):
    address = {"host": "127.0.0.2", "port": free_port()}
    bramble.run("health", status=1, **address)
    server = bramble.serve(model=tiny_model, **address)
    assert server.address == "{host}:{port}".format(**address)
    for settings in (address, {"url": server.url}, {"url": f"{server.url}/v1"}):
        assert bramble.run("health", **settings).stdout == "ready\n"
    bramble.run("serve", status=1, model=tiny_model, **address)
    server.stop()

    check = ("health", "--worker", *as_flags(address))
    assert programs.run(*check, check=False).returncode == 1
    bramble.listen("worker", **address)
    assert programs.run(*check).stdout == "ready\n"


def test_the_api_key(bramble, programs, tiny_model):
    (programs.folder / "api.key").write_text(KEY + "\n")
    for setting in ({"api_key": KEY}, {"api_key_file": "api.key"}):
        server = bramble.serve(model=tiny_model, **setting)
        refused = call(server, "GET", "/v1/models", headers={"Authorization": f"Bearer {OTHER_KEY}"})
        assert (refused.status, refused.json["error"]["code"]) == (401, "invalid_api_key")
        assert call(server, "GET", "/v1/models", headers={"Authorization": f"Bearer {KEY}"}).status == 200
        assert [call(server, "GET", path).status for path in ("/", "/health", "/openapi.json")] == [200] * 3
        bramble.run("chat", url=server.url, prompt="Hi", max_tokens=1, **setting)


def test_origins_and_host_names(bramble, tiny_model):
    origins, names = ["http://localhost:3000", "app://notes"], ["llm.example.com", "*.example.org"]
    server = bramble.serve(model=tiny_model, cors_origins=origins, allowed_hosts=names)

    def visit(**headers: str):
        return call(server, "GET", "/v1/models", headers={"User-Agent": "Mozilla/5.0"} | headers)

    for origin in origins:
        assert visit(Origin=origin).headers["Access-Control-Allow-Origin"] == origin
    assert [visit(Host=name).status for name in ("llm.example.com", "a.example.org")] == [200, 200]
    refusals = {
        "origin_not_allowed": visit(Origin="http://localhost:3001"),
        "host_not_allowed": visit(Host="other.example.com"),
    }
    for code, answer in refusals.items():
        assert (answer.status, answer.json["error"]["code"]) == (403, code)


def test_the_queue_and_the_time_to_drain(bramble, tiny_model):
    patient, hasty = (bramble.serve(model=tiny_model, max_queue=0, drain_time=time) for time in (86400, 0))
    with contextlib.closing(send(patient, ENDLESS)), contextlib.closing(send(hasty, ENDLESS)):
        for server in (patient, hasty):
            wait_for_load(server, running=1, waiting=0)
        refused = chat(patient)
        assert (refused.status, refused.json["error"]["code"]) == (429, "queue_full")
        assert refused.headers["Retry-After"].isdigit()
        patient.send_signal(signal.SIGTERM)
        wait_until(lambda: patient.health() == 503, "the server to drain")
        assert hasty.stop() == 0
        assert (cluster(patient)["state"], cluster(patient)["running"]) == ("stopping", 1)
    assert patient.wait() == 0


def test_the_wait_for_a_worker(bramble, programs, tiny_model):
    gone = programs.worker()
    gone.stop()
    settings = {"model": tiny_model, "workers": [gone.address]}
    patient = bramble.listen("serve", worker_wait=86400, **settings)
    wait_until(lambda: states(patient).get(gone.address) == "absent", "the worker to be missed")
    hasty = bramble.serve(worker_wait=0, **settings)
    assert states(hasty) == {"root": "active", gone.address: "absent"}
    assert cluster(patient)["state"] == "starting"
    refused = chat(patient)
    assert (refused.status, refused.json["error"]["code"]) == (503, "model_unavailable")
    assert refused.headers["Retry-After"].isdigit()


def test_the_prefix_cache_size(bramble, tiny_model):
    for size, cached in (("off", 0), ("50mb", 19)):
        server = bramble.serve(model=tiny_model, prefix_cache_size=size)
        for letter in "aba":
            body = {"model": "any", "prompt": letter * 20, "max_tokens": 1}
            usage = call(server, "POST", "/v1/completions", body).json["usage"]
        assert usage["prompt_tokens_details"]["cached_tokens"] == cached


def test_the_batch_size_and_the_log_level(bramble, bench):
    bramble.run("bench", status=2, batch_size=1, step_tokens=2, **bench)
    assert "info" in bramble.run("bench", batch_size=2, step_tokens=2, **bench).stderr
    assert bramble.run("bench", log_level="off", **bench).stderr == ""


def test_the_cluster_key(bramble, programs, bench):
    (programs.folder / "cluster.key").write_text(KEY + "\n")
    ways = [{"cluster_key": KEY}, {"cluster_key_file": "cluster.key"}]
    workers = [bramble.listen("worker", host="127.0.0.1", **way).address for way in ways]
    for way in ways:
        assert len(json.loads(bramble.run("bench", workers=workers, **way, **bench).stdout)["nodes"]) == 3
    bramble.run("bench", status=1, workers=workers, cluster_key=OTHER_KEY, **bench)


def test_a_workers_threads_and_cache(bramble, programs, bench):
    keeping = bramble.listen("worker", cache_dir="kept", shard_cache_size="1gb", nthreads=2)
    forgetting = bramble.listen("worker", cache_dir="forgotten", shard_cache_size="off")
    report = json.loads(bramble.run("bench", workers=[keeping.address, forgetting.address], **bench).stdout)
    assert [node["decode_threads"] for node in report["nodes"]] == [1, 2, 1]
    assert any(path.is_file() for path in (programs.folder / "kept").rglob("*"))
    assert not (programs.folder / "forgotten").exists()


def test_workers_on_a_lan_and_the_default_ports(lan, bramble, programs, tiny_model, bench):
    with lan[1].entered():
        bramble.run("worker", status=2, host=lan[1].ip)
        bramble.start("worker", insecure=True, nthreads=1).wait_listening()
        programs.run("health", "--worker")
    with lan[2].entered():
        bramble.start("worker", cluster_key=KEY, nthreads=1).wait_listening()
    report = json.loads(bramble.run("bench", workers=[lan[1].ip], **bench).stdout)
    assert f"{lan[1].ip}:9999" in report["nodes"][1]["name"]

    server = bramble.start("serve", model=tiny_model, nthreads=1, discover=True, cluster_key=KEY)
    server.wait_listening()
    assert "http://127.0.0.1:8080" in server.stdout
    wait_until(lambda: states(server).get(f"{lan[2].ip}:9999") == "active", "the worker to be found")
    server.wait_ready()
    programs.run("health")
