"""Ranks and their threads on the scalar kernels, the only ones whose accesses ThreadSanitizer sees."""

import pytest

from support.logits import assert_same_bits, compute_logits, random_tokens
from support.same_bits_models import MODELS

NAMES = ["llama-q4_0", "qwen3moe-mixed", "qwen35moe-mixed", "gemma4_e2b-q4_0", "gpt_oss-q8_0", "lfm2moe-q4_0"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("batch", [1, 7])
def test_threads_of_several_ranks_give_the_bits_of_one(programs, random_model, name, batch):
    shape, recipe = MODELS[name]
    model, tokens = random_model(shape, recipe), random_tokens(14, shape.vocab)
    found = compute_logits(programs, model, tokens, isa="scalar", ranks=3, threads=2, batch=batch)
    assert_same_bits(found, compute_logits(programs, model, tokens))
