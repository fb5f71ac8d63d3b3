"""The logits are bit-identical for any ranks, stages, threads, batch size and kernel set."""

import functools

import numpy as np
import pytest

from support import real_model as real
from support.logits import assert_same_bits, compute_logits, kernel_sets, random_tokens
from support.references import LARGE_REFERENCES, REAL_REFERENCE
from support.same_bits_models import FAMILIES, LLAMA_LIKE, MODELS
from support.shapes import WEIGHT_TYPES

LENGTH = 275  # past the first segment of attention's softmax, and no multiple of a batch size
SHORT_LENGTH = 40  # several windows, for the runs that take a token or two at a time


def checker(programs, random_model, shape, recipe, **common):
    """Gives check(**settings), which compares a run with the scalar kernels' on one rank and one thread."""
    model, tokens = random_model(shape, recipe), random_tokens(LENGTH, shape.vocab)
    expected = compute_logits(programs, model, tokens, isa="scalar", batch=32, **common)

    def compare(length=LENGTH, **settings):
        found = compute_logits(programs, model, tokens[:length], **settings, **common)
        assert_same_bits(found, expected[settings.get("prompt", 0) : length], settings)

    return compare


@pytest.fixture(scope="module", params=LLAMA_LIKE)
def check(request, module_programs, random_model):
    return checker(module_programs, random_model, *LLAMA_LIKE[request.param])


@pytest.fixture(scope="module", params=FAMILIES)
def check_family(request, module_programs, random_model):
    return checker(module_programs, random_model, *FAMILIES[request.param])


@pytest.fixture(scope="module")
def vector_sets(module_programs):
    sets = kernel_sets(module_programs)
    assert "scalar" in sets
    sets.remove("scalar")
    if not sets:
        pytest.skip("this CPU runs only the scalar kernels")
    return sets


@pytest.mark.parametrize("ranks", [1, 2, 3, 5, 7])
def test_ranks(check, ranks):
    check(ranks=ranks, batch=64)
    check(ranks=ranks, batch=1, length=12)


@pytest.mark.parametrize("shares", ["5,1,2", "0,1,3", "9,0,1"])
def test_unequal_shares(check, shares):
    check(ranks=3, shares=shares, threads=2, batch=64)


def check_stages(check):
    """A prompt's batches are in flight together. The root is last, first, in the middle, and idle."""
    check(ranks=2, stages="1,0", batch=16, prompt=LENGTH - 20)
    check(ranks=4, stages="0,1,0,1", shares="2,1,1,2", batch=24, prompt=LENGTH - 30)
    check(
        ranks=5,
        stages="1,0,2,2,2",
        shares="3,3,1,1,1",
        batch=1,
        length=SHORT_LENGTH,
        prompt=SHORT_LENGTH // 2,
    )
    check(ranks=4, stages="0,1,2,2", shares="0,2,1,1", batch=9, length=SHORT_LENGTH, prompt=SHORT_LENGTH // 2)


def test_stages(check):
    check_stages(check)


def test_a_family_in_stages(check_family):
    check_stages(check_family)


@pytest.mark.parametrize(("threads", "batch"), [(2, 1), (3, 7), (5, 33), (2, 512)])
def test_threads_and_batch_sizes(check, threads, batch):
    check(threads=threads, batch=batch)


def test_kernel_sets(check, vector_sets):
    for isa in vector_sets:
        check(isa=isa, batch=19)
        check(isa=isa, batch=1)


def test_worker_processes_with_different_kernel_sets(check, programs):
    sets = kernel_sets(programs)
    workers = [
        programs.worker("--nthreads", 1, env={"BRAMBLE_ISA": "scalar"}),
        programs.worker("--nthreads", 2, env={"BRAMBLE_ISA": sets[len(sets) // 2]}),
    ]
    check(workers=",".join(worker.address for worker in workers), batch=24)


def test_a_family_on_any_ranks_threads_and_batches(check_family):
    """Each run varies several settings, which takes far fewer runs than the tests above."""
    check_family(ranks=1, threads=3, batch=512)
    check_family(ranks=2, threads=2, batch=33)
    check_family(ranks=3, batch=2, length=SHORT_LENGTH)
    check_family(ranks=3, shares="9,0,1", batch=64)
    check_family(ranks=2, shares="0,1", batch=64)
    check_family(ranks=5, batch=50)
    check_family(ranks=5, batch=1, length=SHORT_LENGTH)


def test_a_family_on_each_kernel_set(check_family, vector_sets):
    for isa in vector_sets:
        check_family(isa=isa, batch=19)
        check_family(isa=isa, batch=1, length=SHORT_LENGTH)


@pytest.mark.parametrize("name", ["odd-q8_0", "qwen35-q4_k_m", "gemma4_e2b-q4_0", "gpt_oss-q8_0"])
def test_a_q8_cache_has_same_bits_of_its_own(programs, random_model, vector_sets, name):
    check = checker(programs, random_model, *MODELS[name], kv="q8")
    check(threads=3, batch=512)
    check(ranks=3, batch=1)
    check(ranks=3, stages="0,1,1", batch=45)
    for isa in vector_sets:
        check(isa=isa, batch=19)


@pytest.mark.parametrize("recipe", WEIGHT_TYPES)
def test_weight_types(programs, random_model, vector_sets, recipe):
    run = functools.partial(compute_logits, programs, random_model("tiny", recipe), random_tokens(30, 512))
    expected = run(isa="scalar", batch=1)
    for isa in vector_sets:
        assert_same_bits(run(isa=isa, ranks=3, batch=29), expected, isa)


@pytest.mark.parametrize("quantize", ["q8_0", "q4_0"])
def test_quantizing_at_load(programs, random_model, quantize):
    run = functools.partial(
        compute_logits, programs, random_model("tiny", "bf16", "hf"), random_tokens(20, 512)
    )
    expected = run(quantize=quantize, isa="scalar", batch=1)
    assert not np.array_equal(expected, run())
    assert_same_bits(run(quantize=quantize, ranks=3, threads=2, batch=8), expected)


@pytest.mark.parametrize("settings", [{}, {"quantize": "q8_0"}], ids=["bf16", "q8_0"])
def test_real_model(programs, real_model, settings):
    tokens = np.load(REAL_REFERENCE)["tokens"][:12]
    run = functools.partial(compute_logits, programs, real_model, tokens, **settings)
    expected = run(isa="scalar", threads=2, batch=12)
    assert_same_bits(run(threads=2, batch=1), expected, "one rank")
    assert_same_bits(run(ranks=5, batch=7), expected, "five ranks")


@pytest.mark.large_model
def test_real_mixture(programs, published_model):
    tokens = np.load(LARGE_REFERENCES[real.GRANITE])["tokens"][:12]
    run = functools.partial(
        compute_logits, programs, published_model(real.GRANITE), tokens, timeout=real.LARGE_DEADLINE
    )
    assert_same_bits(run(ranks=5, batch=7), run(isa="scalar", threads=2, batch=1))
