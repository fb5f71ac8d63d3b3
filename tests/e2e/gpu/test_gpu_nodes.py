"""How a node chooses its GPU, what it says of it, and what happens when that fails."""

import json
import re
from dataclasses import replace

import pytest

from support import vulkan
from support.api_client import call
from support.cluster_client import Stream, answer, cluster, replays, wait_for_workers
from support.programs import free_port, wait_until
from support.shapes import SHAPES

pytestmark = pytest.mark.full

LONG = 400  # tokens: far more than lavapipe generates before a test can interrupt
SHORT_BENCH = ("--prompt-tokens", 8, "--decode-tokens", 2, "--repetitions", 1)


@pytest.fixture
def faulty(tmp_path):
    return vulkan.FaultyVulkan(tmp_path)


@pytest.fixture(scope="module")
def expected(module_programs, tiny_model):
    return answer(module_programs.serve("--model", tiny_model, "--nthreads", 1), LONG)


@pytest.fixture
def run(programs, tiny_model):
    def run_command(command, *flags, **options):
        options = {"env": vulkan.lavapipe(), "timeout": vulkan.DEADLINE} | options
        return programs.run(command, "--model", tiny_model, *flags, **options)

    return run_command


def test_a_root_submits_once_a_step_and_goes_on_without_a_lost_gpu(programs, tiny_model, faulty, expected):
    flags = ("--model", tiny_model, "--gpu", 0, "--speculate", "off")
    server = programs.serve(*flags, env=faulty.env, timeout=vulkan.DEADLINE)
    (root,) = cluster(server)["nodes"]
    assert (root["kernels"], root["gpu"]["first_layer"], root["gpu"]["layers"]) == ("vulkan", 0, 2)
    assert root["gpu"]["name"].startswith("llvmpipe")
    assert "vulkan kernels" in server.stderr and root["gpu"]["name"] in server.stderr
    assert call(server, "GET", "/api/ps").json["models"][0]["size_vram"] == root["gpu"]["weight_bytes"] > 0

    def submissions_for(tokens):
        before = faulty.submissions
        answer(server, tokens)
        return faulty.submissions - before

    submissions_for(1)
    assert submissions_for(12) - submissions_for(2) == 10
    vulkan.assert_valid(server)

    stream = Stream(server, LONG).read(5)
    faulty.cause("lost")
    assert (stream.whole(), replays(server)) == (expected, 1)
    assert "its driver has lost it; this node uses only its CPU" in server.stderr
    (root,) = cluster(server)["nodes"]
    assert root["gpu"] is None and "vulkan" not in root["kernels"]


def test_a_workers_gpu_is_reported_and_may_be_lost(programs, run, tiny_model, faulty, expected):
    worker = programs.worker("--gpu", 0, env=faulty.env, timeout=vulkan.DEADLINE)
    nodes = ("--workers", worker.address, "--nthreads", 1)
    for command in (("plan",), ("bench", *SHORT_BENCH)):
        root, other = json.loads(run(*command, *nodes, "--json").stdout)["nodes"]
        assert (root["gpu"], other["kernels"], other["gpu"]["first_layer"]) == (None, "vulkan", 1)
        assert "layer 2, 0 MB of weights, on llvmpipe" in run(*command, *nodes).stdout

    by_rows = run("bench", *SHORT_BENCH, *nodes, "--split", "rows")
    assert "vulkan" not in by_rows.stdout
    assert f"the GPU of worker {worker.address} is not used" in by_rows.stderr

    server = programs.serve("--model", tiny_model, *nodes)
    stream = Stream(server, LONG).read(5)
    faulty.cause("lost")
    assert (stream.whole(), replays(server)) == (expected, 1)
    assert "its driver has lost it" in server.stderr
    worker.wait_for_output("this node uses only its CPU")
    wait_until(lambda: cluster(server)["nodes"][1]["state"] == "active", "the worker to be back")
    assert "vulkan" not in cluster(server)["nodes"][1]["kernels"]


@pytest.mark.parametrize(
    ("fault", "what"), [("wrong", "products with Q4_0 weights"), ("misrouted", "the logits of a small model")]
)
def test_a_device_that_differs_is_refused_by_name(run, faulty, fault, what):
    faulty.cause(fault)
    process = run("bench", *SHORT_BENCH, "--gpu", 0, env=faulty.env, check=False)
    assert (process.returncode, process.stdout) == (1, "")
    assert "GPU 0 (llvmpipe" in process.stderr
    assert f"differs from the CPU in {what}" in process.stderr


def test_refused_memory_changes_the_plan(programs, random_model, faulty):
    faulty.cause("full")
    model = random_model(replace(SHAPES["tiny"], context=2**20, layers=1))
    flags = ("--gpu", 0, "--max-seq-len", 2**20)
    server = programs.serve("--model", model, *flags, env=faulty.env, timeout=vulkan.DEADLINE)
    assert re.search(r"refused \d+ MB of memory; this node will use at most", server.stderr)
    assert "the GPU of the root is not used" in server.stderr


def test_a_gpu_that_is_lost_while_idle_costs_a_joining_worker_nothing(programs, tiny_model, faulty, expected):
    late = f"127.0.0.1:{(port := free_port())}"
    flags = ("--gpu", 0, "--worker-wait", 0, "--workers", late)
    server = programs.serve("--model", tiny_model, *flags, env=faulty.env, timeout=vulkan.DEADLINE)
    faulty.cause("lost")
    programs.worker(port=port)
    wait_for_workers(server, late)
    assert answer(server, LONG) == expected
    assert "this node uses only its CPU" in server.stderr and "cannot hold" not in server.stderr


def test_a_named_device_that_is_not_there_is_an_error(run):
    process = run("bench", "--gpu", 3, check=False)
    assert process.returncode == 1
    assert "there is no GPU 3; Vulkan finds GPU 0 (llvmpipe" in process.stderr


def test_without_a_driver_or_a_loader_only_a_named_device_fails(run, tmp_path):
    (tmp_path / "libvulkan.so.1").touch()
    for env, cause in (
        ({"VK_DRIVER_FILES": tmp_path / "none.json"}, "no working driver"),
        ({"LD_LIBRARY_PATH": tmp_path}, "libvulkan1"),
    ):
        assert "GPU" not in run("bench", *SHORT_BENCH, env=env).stderr
        assert cause in run("bench", *SHORT_BENCH, "--gpu", "auto", env=env).stderr
        process = run("bench", "--gpu", 0, env=env, check=False)
        assert process.returncode == 1 and cause in process.stderr


def test_auto_takes_only_a_real_device_that_is_faster(run, faulty):
    def kernels_and_log():
        process = run("bench", *SHORT_BENCH, "--json", "--gpu", "auto", env=faulty.env)
        return json.loads(process.stdout.splitlines()[-1])["nodes"][0]["kernels"], process.stderr

    kernels, log = kernels_and_log()
    assert kernels != "vulkan" and "is only software" in log
    # These differ from any CPU's speed a hundredfold.
    faulty.cause("discrete")
    kernels, log = kernels_and_log()
    assert kernels != "vulkan" and "times the speed of the CPU" in log
    faulty.cause("fast")
    assert kernels_and_log()[0] == "vulkan"


def test_the_gpu_command_lists_and_compares(run):
    unasked = run("gpu", check=False)
    assert unasked.returncode == 1 and "--gpu N checks a software one" in unasked.stderr
    assert unasked.stdout.startswith("GPU 0 (llvmpipe") and "): software, " in unasked.stdout

    report = run("gpu", "--gpu", 0, *SHORT_BENCH).stdout
    assert "GPU 0: vulkan kernels, prefill 8 " in report
    assert "All 2560 logits have the CPU's bits" in report
