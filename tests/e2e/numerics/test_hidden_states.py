"""A step can return the states after the last norm, in place of logits."""

import numpy as np

from support import references
from support.logits import assert_same_bits, compute_logits, random_tokens


def test_hidden_states_match_transformers(programs, real_model):
    reference = np.load(references.REAL_REFERENCE)
    tokens, expected = reference["tokens"][:40], reference["hidden"][:40].astype(np.float32)
    found = compute_logits(programs, real_model, tokens, output="hidden")
    errors = np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert errors.max() < 0.01


def test_hidden_states_have_the_same_bits_on_any_ranks(programs, tiny_model):
    tokens = random_tokens(20, 512)
    alone = compute_logits(programs, tiny_model, tokens, output="hidden")
    assert alone.shape == (20, 256)
    assert_same_bits(compute_logits(programs, tiny_model, tokens, output="hidden", ranks=3, batch=7), alone)
