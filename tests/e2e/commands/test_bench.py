"""What `bramble bench` reports, apart from speeds, which no test may judge."""

import json
import os

import pytest

# SmolLM2-135M: 134,515,008 parameters, of which 61 norms of 576 are not matrices.
SMOLLM_MATRIX_WEIGHTS = 134_515_008 - 61 * 576
QUICK = ("--prompt-tokens", 8, "--decode-tokens", 4, "--repetitions", 2)


def bench(programs, *args, **options):
    return json.loads(programs.run("bench", "--json", *args, **options).stdout)


def test_every_case_runs_at_every_depth(programs, tiny_model):
    cases = ("--prompt-tokens", 8, 20, "--decode-tokens", 6, "--step-tokens", "1,4", "--depth", 30, 0)
    tests = bench(programs, "--model", tiny_model, *cases)["tests"]
    at_each_depth = [("prefill", 8, 1), ("prefill", 20, 1), ("decode", 6, 1), ("decode", 6, 4)]
    assert [(t["depth"], t["kind"], t["tokens"], t["step_tokens"]) for t in tests] == [
        (depth, *case) for depth in (0, 30) for case in at_each_depth
    ]
    for test in tests:
        assert test["tokens_per_second"] == sorted(test["repetitions"])[1]
        assert all(seconds > 0 for seconds in test["stage_seconds"].values())


def test_it_names_what_really_ran_on_each_node(programs, tiny_model):
    worker = programs.worker("--nthreads", 3, env={"BRAMBLE_ISA": "scalar"})
    best = programs.tool("cluster_logits", "--sets").stdout.split()[-1]
    report = bench(programs, "--model", tiny_model, "--nthreads", 1, "--workers", worker.address, *QUICK)
    assert [
        (n["name"], n["kernels"], n["prefill_threads"], n["decode_threads"]) for n in report["nodes"]
    ] == [
        ("root", best, 1, 1),
        (f"worker {worker.address}", "scalar", 3, 3),
    ]
    assert all(node["read_bytes_per_second"] > 0 for node in report["nodes"])
    # Per layer three vectors of 256 and one of 768, halved; then the last norm, embedding and order.
    normed, plain = 128 // 32 * 40, (128 + 384) // 32 * 36
    assert report["tests"][1]["bytes_sent_per_token"] == 2 * (2 * normed + plain) + normed + 128 * 4 + 104
    # The worker sends no embedding, and only its best 40 logits with their ids.
    assert report["tests"][1]["bytes_received_per_token"] == 2 * (2 * normed + plain) + normed + 40 * 8


def test_an_emulated_link_is_labelled_and_delays_every_exchange(programs, tiny_model):
    args = ("--model", tiny_model, "--local-workers", 1, "--link", "100mbit,20ms", *QUICK)
    assert "EMULATED link of 100mbit,20000us" in programs.run("bench", *args).stdout
    report = bench(programs, *args)
    assert report["emulated_link"] == "100mbit,20000us"
    assert report["tests"][1]["tokens_per_second"] < 1 / (9 * 0.02)  # nine exchanges in a row


@pytest.mark.parametrize(("split", "delays"), [("rows", 10), ("layers", 2)])
def test_emulated_nodes_add_the_links_delays_to_their_clocks_without_waiting(
    programs, tiny_model, split, delays
):
    """By rows: four exchanges a layer, one for the head, and the logits. The order travels with the first."""
    args = ("--model", tiny_model, "--emulate-nodes", 2, "--split", split, "--link", "1gbit,1000ms", *QUICK)
    assert "EMULATED nodes" in programs.run("bench", *args).stdout
    report = bench(programs, *args)
    assert report["emulated_nodes"]
    assert 1 / report["tests"][1]["tokens_per_second"] == pytest.approx(delays, rel=0.02)


@pytest.mark.slow
def test_a_shape_needs_no_file_and_a_node_holds_only_its_share(programs):
    cluster = ("--local-workers", 2, "--shares", "1,1,1")
    nodes = bench(programs, "--shape", "smollm-135m", "--quantize", "f16", *cluster, *QUICK)["nodes"]
    for node in nodes:
        assert node["weight_bytes"] == SMOLLM_MATRIX_WEIGHTS * 2 // 3
        assert node["weight_bytes"] < node["peak_memory_bytes"] < node["weight_bytes"] + 50e6


def test_the_table(programs, tiny_model):
    table = programs.run("bench", "--model", tiny_model, "--depth", 16, *QUICK).stdout
    for text in ("read GB/s", "tokens/s", "prefill 8 at 16", "decode 4 at 16", "gate_up"):
        assert text in table


def test_more_threads_than_cpus_get_a_warning(programs, tiny_model):
    def log(threads):
        return programs.run("bench", "--model", tiny_model, "--nthreads", threads, *QUICK).stderr

    assert "threads are more than" in log(len(os.sched_getaffinity(0)) + 1)
    assert "threads are more than" not in log(1)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ([], "give --model, or a --shape"),
        (["--shape", "llama-9b"], "llama-8b"),
        (["--shape", "llama-1b", "--prompt-tokens", 0, "--decode-tokens", 0], "nothing to measure"),
        (["--shape", "llama-1b", "--depth", 131072], "the model's context is 131072"),
        (["--shape", "llama-1b", "--step-tokens", 9, "--batch-size", 8], "--step-tokens"),
        (["--shape", "llama-1b", "--depth", "1,x"], "--depth"),
    ],
)
def test_mistakes_are_named(programs, args, expected):
    process = programs.run("bench", *args, check=False)
    assert process.returncode != 0
    assert expected in process.stderr
