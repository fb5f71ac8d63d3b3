"""The small models' logits keep every bit, and `bramble convert` keeps its keys and tensors.

Each case's name says whether the model is dense or a mixture of experts, so `-k dense` selects the former.
"""

from .model_cases import converted, logits_digest
from .recorded import assert_kept, each_case


@each_case("logits.json")
def test_logits(programs, random_model, name, recorded):
    assert logits_digest(name, programs, random_model) == recorded


@each_case("convert.json")
def test_convert(programs, random_model, name, recorded):
    assert_kept(converted(name, programs, random_model), recorded)
