"""docker/compose.yaml on a real engine, and the image that it runs."""

from dataclasses import replace

import openai
import pytest

from support import containers
from support.api_client import call, sdk
from support.cluster_client import cluster
from support.compose import Project
from support.containers import docker, inspect, logs, run
from support.paths import BUILD_DIR, ROOT
from support.programs import wait_until
from support.shapes import SHAPES

pytestmark = [pytest.mark.full, pytest.mark.slow]

IMAGE = "localhost/bramble-test"
LONG = 3000  # tokens: far more than are generated before a container can be killed


@pytest.fixture(scope="module")
def image():
    """With the program that the other tests run, which saves compiling it again."""
    containers.require_engine()
    made = run(ROOT / "scripts/image", "--built", BUILD_DIR, IMAGE, timeout=containers.BUILD_DEADLINE)
    return made.stdout.strip()


@pytest.fixture
def project(image, tmp_path, tiny_model):
    folder = containers.readable_copy(tiny_model, tmp_path / "models")
    project = Project(
        tmp_path, BRAMBLE_IMAGE=IMAGE, BRAMBLE_MODEL_FOLDER=folder, BRAMBLE_MODEL="/models/tiny.gguf"
    )
    yield project
    print(project.compose("logs", "--no-color", check=False))  # shown if the test failed
    project.compose("down", "--volumes", "--timeout", 2)


def stream(server, tokens):
    chunks = sdk(server).chat.completions.create(
        model="any",
        messages=[{"role": "user", "content": "hi"}],
        stream=True,
        seed=1,
        max_tokens=tokens,
        extra_body={"ignore_eos": True},
    )
    return ((chunk.choices[0].delta.content, chunk.choices[0].finish_reason) for chunk in chunks)


@pytest.fixture
def single_node(programs, tiny_model):
    return programs.serve("--model", tiny_model, "--nthreads", 1)


@pytest.mark.long
def test_compose_builds_the_image_from_the_sources(project, single_node):
    project.set(BRAMBLE_BASE=containers.base_image(), BRAMBLE_IMAGE=f"{IMAGE}-from-sources")
    project.compose("build", timeout=containers.BUILD_DEADLINE)
    project.compose("up", "--detach")
    project.wait_for_workers(2)
    assert list(stream(project.server, 12)) == list(stream(single_node, 12))


def test_the_image_is_small_and_not_root(image):
    assert int(inspect(image, ".Size")) < 150e6
    status = docker("run", "--rm", "--entrypoint", "cat", image, "/proc/self/status")
    assert "Uid:\t10001\t10001\t10001\t10001" in status


def test_a_stream_goes_on_unchanged_when_a_worker_is_killed(project, single_node):
    expected = list(stream(single_node, LONG))
    assert expected[-1][1] == "length"
    project.compose("up", "--detach")
    project.wait_for_workers(2)
    assert b"<html" in call(project.server, "GET", "/", headers={"Accept": "text/html"}).body
    victim, _ = workers = project.containers("worker")
    assert sum(logs(node).count("Made a cluster key") for node in (project.root, *workers)) == 1

    reply = stream(project.server, LONG)
    start = [next(reply) for _ in range(5)]
    docker("kill", victim)
    assert [*start, *reply] == expected
    assert "info: replaying" in logs(project.root)


def test_a_restart_sends_no_weights_and_scaling_is_picked_up(project, single_node):
    project.compose("up", "--detach")
    project.wait_for_workers(2)
    assert cluster(project.server)["weight_bytes_sent"] > 0
    nodes = [project.root, *project.containers("worker")]
    wait_until(
        lambda: {inspect(node, ".State.Health.Status") for node in nodes} == {"healthy"}, "health checks"
    )

    # Each ends by itself on SIGTERM, and new containers have nothing but the volumes.
    project.compose("stop")
    assert [inspect(node, ".State.ExitCode") for node in nodes] == ["0"] * 3
    project.compose("down")
    project.compose("up", "--detach")
    project.wait_for_workers(2)
    assert cluster(project.server)["weight_bytes_sent"] == 0

    started = inspect(project.root, ".State.StartedAt")
    for count in (3, 1):
        project.compose("up", "--detach", "--scale", f"worker={count}")
        project.wait_for_workers(count)
        assert list(stream(project.server, 12)) == list(stream(single_node, 12))
    assert inspect(project.root, ".State.StartedAt") == started


def test_keys_come_from_the_env_file_and_a_wrong_one_is_named(project):
    project.set(BRAMBLE_CLUSTER_KEY="the-key-of-these-workers", BRAMBLE_API_KEY="a-key-for-clients")
    project.compose("up", "--detach")
    with pytest.raises(openai.AuthenticationError):
        stream(project.server.wait_ready(), 1)

    project.set(BRAMBLE_CLUSTER_KEY="the-key-of-another-cluster")
    project.compose("up", "--detach", "--no-deps", "root")
    assert "give every node the same key" in project.last_words()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"BRAMBLE_MODEL": "/models/missing.gguf"}, "/models/missing.gguf"),
        ({"BRAMBLE_ROOT_MEMORY": "16m"}, "the container's memory limit is 16 MB"),
    ],
)
def test_a_mistake_ends_in_one_line(project, settings, cause):
    project.set(BRAMBLE_WORKER_COUNT=1, **settings)
    project.compose("up", "--detach")
    assert cause in project.last_words()


def test_a_model_that_does_not_fit_is_named_once_while_the_root_waits(project, random_model, tmp_path):
    context = 500_000  # 256 MB of KV cache on each of the two nodes
    # With over 32 MB of weights, the nodes first measure their speed, which takes memory too.
    model = random_model(replace(SHAPES["tiny"], context=context, ffn=49152))
    containers.readable_copy(model, tmp_path / "models")
    project.set(BRAMBLE_ROOT_MEMORY="128m", BRAMBLE_WORKER_MEMORY="128m", BRAMBLE_WORKER_COUNT=1)
    project.set(BRAMBLE_MAX_SEQ_LEN=context)
    project.compose("up", "--detach")
    wait_until(lambda: "cannot hold the model" in logs(project.root), "the root to wait")
    assert logs(project.root).count("the model does not fit in memory") == 1
    assert run("docker", "exec", project.root, "/entrypoint.sh", "--check", check=False).returncode == 1
