"""A GPU gives the logits of the scalar kernels. The device is lavapipe, under the validation layers."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from support import references, vulkan
from support.logits import assert_same_bits, compute_logits, random_tokens
from support.random_model import write_hf
from support.same_bits_models import MODELS, NARROW
from support.shapes import WEIGHT_TYPES

pytestmark = pytest.mark.full

LENGTH = 275  # past the first segment of attention's softmax, and round a window's ring
SHORT_LENGTH = 26


@pytest.fixture(scope="module")
def started_worker(module_programs):
    driver = vulkan.FaultyVulkan(module_programs.folder)
    driver.cause("flushes")
    return module_programs.worker("--gpu", 0, env=driver.env, timeout=vulkan.DEADLINE)


@pytest.fixture
def worker(started_worker):
    """One for all tests, since a start takes seconds."""
    yield started_worker
    vulkan.assert_valid(started_worker)


@pytest.fixture
def checker(programs, worker):
    """checker(model, tokens) gives check(), which compares a run with the scalar kernels'.

    Unless the settings say otherwise, the worker has all the layers.
    """

    def for_model(model, tokens, **common):
        run = functools.partial(compute_logits, programs, model, **common)
        expected = run(tokens, isa="scalar", batch=32)

        def check(length=None, **settings):
            if "gpu_layers" not in settings:
                settings = {"workers": worker.address, "shares": "0,1"} | settings
            found = run(tokens[:length], isa="vulkan", **settings)
            assert_same_bits(found, expected[settings.get("prompt", 0) : length], settings)

        return check

    return for_model


@pytest.mark.parametrize("name", MODELS)
def test_a_family_alone_and_among_cpus(checker, random_model, name):
    shape, recipe = MODELS[name]
    check = checker(random_model(shape, recipe), random_tokens(SHORT_LENGTH, shape.vocab))
    check(batch=21)
    check(batch=1, length=4)
    check(ranks=2, shares="1,1,2", batch=9, prompt=20)
    if not getattr(shape, "sharing_layers", 0):  # those layers cannot be parted
        check(ranks=2, shares="1,1,2", stages="1,1,0", batch=9, prompt=20)


@pytest.mark.parametrize("recipe", WEIGHT_TYPES)
def test_weight_types(checker, random_model, recipe):
    checker(random_model("tiny", recipe), random_tokens(9, 512))(batch=7)


@pytest.mark.parametrize("kv", ["f16", "q8"])
@pytest.mark.parametrize("name", ["odd-q8_0", "gpt_oss-q8_0"])
def test_long_texts(checker, random_model, name, kv):
    shape, recipe = MODELS[name]
    checker(random_model(shape, recipe), random_tokens(LENGTH, shape.vocab), kv=kv)(batch=90, prompt=180)


def test_rows_longer_than_a_shaders_stretch(checker, random_model):
    shape = replace(NARROW, width=4128, ffn=64, layers=1, heads=1, kv_heads=1, head_size=288)
    check = checker(random_model(shape, "q4_1"), random_tokens(6, shape.vocab), kv="q8")
    check(batch=5)


@pytest.mark.parametrize(
    ("name", "layers"), [("smollm3-q8_0", 4), ("gemma4_e2b-q4_0", 3), ("lfm2moe-q4_0", 1)]
)
def test_a_root_whose_gpu_holds_some_layers(checker, random_model, name, layers):
    shape, recipe = MODELS[name]
    check = checker(random_model(shape, recipe), random_tokens(SHORT_LENGTH, shape.vocab))
    check(gpu_layers=layers, batch=16, prompt=20, env=vulkan.lavapipe())


def test_hidden_states(checker, tiny_model):
    checker(tiny_model, random_tokens(9, 512), output="hidden")(batch=7)


def test_a_draft_head_guesses_beside_the_gpu(programs, worker, tmp_path):
    shape = references.CASES[next(iter(references.DRAFT_REFERENCES))]
    model = write_hf(tmp_path, shape, "f32", layout=references.published_layout(shape))
    run = functools.partial(
        compute_logits, programs, model, random_tokens(9, shape.vocab), prompt=6, output="guesses"
    )
    assert_same_bits(run(isa="vulkan", workers=worker.address, shares="0,1"), run(isa="scalar"))


@pytest.mark.parametrize(("name", "kv"), [("gemma3-q8_0", "f16"), ("lfm2moe-q4_0", "q8")])
def test_sequences_move_on_and_off_the_card(programs, worker, random_model, name, kv):
    shape, recipe = MODELS[name]
    model = random_model(replace(shape, context=1024), recipe)
    process = programs.tool("cluster_orders", model, worker.address, kv, 90, timeout=vulkan.DEADLINE)
    kernels, *orders = process.stdout.splitlines()
    assert kernels.startswith("vulkan")
    counts = {order: int(count) for order, count in map(str.split, orders)}
    assert counts.keys() == {"step", "accept", "checkpoint", "resume", "save", "load"}
    assert min(counts.values()) >= 4


def test_real_model(checker, real_model):
    tokens = np.load(references.REAL_REFERENCE)["tokens"][:6]
    checker(real_model, tokens, quantize="q8_0")(batch=5)
