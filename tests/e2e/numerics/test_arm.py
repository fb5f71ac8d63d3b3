"""The Arm build under qemu, as a Raspberry Pi 4 and 5, against this machine's build."""

import shutil

import pytest

from support.embedding_models import write_embedding_model
from support.embeddings import PAIRS, TEXTS, embed
from support.logits import assert_same_bits, compute_logits, kernel_sets, random_tokens
from support.paths import ARM_BUILD_DIR
from support.programs import Programs
from support.same_bits_models import MODELS

pytestmark = pytest.mark.full

# Each core's kernel sets, the best last. qemu faults on an instruction that the core lacks.
CORES = {"cortex-a72": ["scalar", "neon"], "cortex-a76": ["scalar", "neon", "neon-dot"]}


@pytest.fixture(params=CORES)
def core(request):
    return request.param


@pytest.fixture
def arm(core, tmp_path):
    if not shutil.which("qemu-aarch64") or not ARM_BUILD_DIR.is_dir():
        pytest.skip("there is no Arm build, or no qemu: `scripts/test arm` sets them up")
    sysroot = ARM_BUILD_DIR / "sysroot"
    emulator = ["qemu-aarch64", "-cpu", core, *(["-L", str(sysroot)] if sysroot.exists() else [])]
    with Programs(tmp_path / "arm", ARM_BUILD_DIR, emulator) as started:
        yield started


@pytest.mark.parametrize("core", ["max"])
def test_a_core_with_i8mm(arm, programs, random_model):
    assert kernel_sets(arm)[-1] == "neon-i8mm"
    assert "Status: SUCCESS" in arm.tool("test_kernels", "--source-file=*product*", timeout=600).stdout
    model, tokens = random_model(*MODELS["llama-mixed"]), random_tokens(20, 512)
    found = compute_logits(arm, model, tokens, isa="neon-i8mm", batch=19)
    assert_same_bits(found, compute_logits(programs, model, tokens))


def test_a_q8_cache_gives_the_same_bits_as_here(arm, programs, random_model):
    model, tokens = random_model(*MODELS["odd-q8_0"]), random_tokens(70, 301)
    found = compute_logits(arm, model, tokens, kv="q8", batch=19)
    assert_same_bits(found, compute_logits(programs, model, tokens, kv="q8"))


def test_a_core_is_offered_only_the_sets_it_has(arm, core):
    assert sorted(kernel_sets(arm)) == sorted(CORES[core])


def test_kernel_unit_tests(arm):
    assert "Status: SUCCESS" in arm.tool("test_kernels", timeout=600).stdout


@pytest.mark.parametrize("name", MODELS)
def test_same_bits_as_this_machine(arm, core, programs, random_model, name):
    shape, recipe = MODELS[name]
    # Emulation is slow, so only the smallest model goes past the first segment of attention's softmax.
    model, tokens = random_model(shape, recipe), random_tokens(275 if name == "odd-q8_0" else 20, shape.vocab)
    found = compute_logits(arm, model, tokens, isa=CORES[core][-1], threads=2, batch=19)
    assert_same_bits(found, compute_logits(programs, model, tokens))


@pytest.mark.parametrize(
    ("name", "quantize"), [("bert_cls", "q8_0"), ("bert_reranker", "f16"), ("nomic_bert", "")]
)
def test_an_encoder_gives_the_same_bits_as_here(arm, core, programs, tmp_path, name, quantize):
    model = write_embedding_model(tmp_path / name, name)
    inputs = PAIRS[:3] if "reranker" in name else TEXTS[:7]
    found = embed(arm, model, inputs, isa=CORES[core][-1], threads=2, quantize=quantize)
    assert_same_bits(found.values, embed(programs, model, inputs, quantize=quantize).values)


def test_scalar_kernels_give_the_same_bits_as_here(arm, programs, random_model):
    model, tokens = random_model(*MODELS["llama-mixed"]), random_tokens(6, 512)
    assert_same_bits(
        compute_logits(arm, model, tokens, isa="scalar"), compute_logits(programs, model, tokens)
    )


def test_arm_root_with_a_worker_on_this_machine(arm, programs, random_model):
    model, tokens = random_model(*MODELS["qwen3moe-mixed"]), random_tokens(20, 512)
    found = compute_logits(arm, model, tokens, workers=programs.worker().address, batch=19)
    assert_same_bits(found, compute_logits(programs, model, tokens))
