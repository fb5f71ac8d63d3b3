"""What `bramble plan` reports, apart from measured speeds, which no test may judge."""

import json

import pytest

LLAMA_8B_BYTES = (8_030_261_248 - 128_256 * 4096 - 65 * 4096) // 32 * 18  # less the embedding and the norms


def plan(programs, *args):
    return json.loads(programs.run("plan", "--json", *args).stdout)


def test_four_described_pis_share_equally_and_land_near_the_published_speed(programs):
    report = plan(programs, "--shape", "llama-8b", "--nodes", "4xpi5:8gb")
    assert [(node["share"], node["weight_bytes"]) for node in report["nodes"]] == [
        (0.25, LLAMA_8B_BYTES // 4)
    ] * 4
    # Between the best that others have published for this cluster and its memory bandwidth.
    assert 8.32 < report["decode_tokens_per_second"] < 4 * 11.3e9 / LLAMA_8B_BYTES
    assert (report["described"], report["warnings"]) == (True, [])


def test_a_slow_or_small_node_gets_less_and_a_slow_link_a_warning(programs):
    args = ("--shape", "llama-8b", "--nodes", "pi5:8gb", "pi4:8gb", "pi5:1gb", "--link", "100mbit,200us")
    fast, slow, small = plan(programs, *args)["nodes"]
    assert fast["share"] > slow["share"] and fast["share"] > small["share"]
    assert small["needed_memory_bytes"] <= small["available_memory_bytes"]
    table = programs.run("plan", *args).stdout
    assert "Predicted: prefill" in table and "Warning: the link to node 2 (pi4) is slow" in table


def test_the_split_follows_each_nodes_link_unless_it_is_given(programs):
    def stages(*args):
        nodes = plan(programs, "--shape", "llama-8b", *args)["nodes"]
        return [(node["stage"], node["first_layer"], node["layers"]) for node in nodes]

    by_rows, by_layers = [(0, 0, 32)] * 2, [(1, 16, 16), (0, 0, 16)]
    assert (
        stages("--nodes", "2xpi5") == stages("--nodes", "pi5", "pi5@50mbit/9ms", "--split", "rows") == by_rows
    )
    assert (
        stages("--nodes", "pi5", "pi5@50mbit/9ms")
        == stages("--nodes", "2xpi5", "--split", "layers")
        == by_layers
    )
    assert (
        " 17-32 "
        in programs.run("plan", "--shape", "llama-8b", "--nodes", "2xpi5", "--split", "layers").stdout
    )


def test_weights_count_with_their_size_in_memory(programs, random_model):
    """IQ3_XXS is far smaller than IQ4_XS in a file, but is held in the same form."""
    models = [random_model("tiny", recipe) for recipe in ("iq3_xxs", "iq4_xs")]
    assert models[0].stat().st_size < 0.8 * models[1].stat().st_size
    small, large = (plan(programs, "--model", model, "--nodes", "2xpi5:8gb") for model in models)
    assert small["nodes"] == large["nodes"]
    assert small["decode_tokens_per_second"] == large["decode_tokens_per_second"]


def test_a_q8_cache_needs_less_memory(programs):
    args = ("--shape", "llama-8b", "--nodes", "pi5:16gb", "--max-seq-len", 32768)
    f16, q8 = (plan(programs, *args, "--kv-type", kind)["nodes"][0] for kind in ("f16", "q8"))
    heads = 32 * 8 * 32768
    assert f16["needed_memory_bytes"] - q8["needed_memory_bytes"] >= heads * (512 - 268)


def test_real_nodes_are_measured_and_load_nothing(programs):
    worker = programs.worker()
    report = plan(programs, "--shape", "smollm-135m", "--nthreads", 1, "--workers", worker.address)
    assert [node["name"] for node in report["nodes"]] == ["root", f"worker {worker.address}"]
    assert sum(node["share"] for node in report["nodes"]) == pytest.approx(1)
    for node in report["nodes"]:
        assert node["read_bytes_per_second"] > 0 and node["link_bytes_per_second"] > 0
    assert "joining" not in worker.stderr


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--nodes", "2xpi5:2gb"], "does not fit in memory"),
        (["--nodes", "2xpi5", "--shares", "1"], "--shares needs 2 numbers"),
        (["--local-workers", 1, "--shares", "1"], "--shares needs 2 numbers"),
        (["--nodes", "pi5", "--local-workers", 1], "leave out the workers"),
        (["--nodes", "pi5@1gbit"], "such as @200mbit/2ms"),
        (["--split", "columns"], "rows"),
        (["--emulate-nodes", 4, "--local-workers", 1], "leave out the workers"),
        (["--emulate-nodes", 4, "--nthreads", 2], "one thread"),
        (["--discover"], "bramble keygen"),
        (["--link", "1gbit"], "such as 1gbit,125us"),
    ],
)
def test_mistakes_are_named(programs, args, expected):
    process = programs.run("plan", "--shape", "llama-8b", *args, check=False)
    assert process.returncode != 0 and expected in process.stderr
