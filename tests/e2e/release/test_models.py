"""The small models' logits keep every bit, and `bramble convert` keeps its keys and tensors.

Each case's name says whether the model is dense or a mixture of experts, so `-k dense` selects the former.
"""

from .model_cases import converted, logits_digest
from .recorded import assert_kept, each_case

# The first release held a router in floats beside quantised experts. These digests are what its arithmetic
# gives for the same models once the gguf package has made their routers Q8_0, as Bramble does when loading.
WITH_Q8_0_ROUTERS = {
    "mixture/qwen3moe-mixed/mixed/gguf": "ebb1fb6fab0ee20fe28e1aa803367c514aafedf0ecb1a460b7b2c20fb97552e0",
    "mixture/qwen3moe/bf16/hf/q8_0": "cac482f0735d04e340d819477e2e569fd740e227d95bda227bdbeab31ad10075",
    "mixture/qwen3moe/bf16/hf/q4_0": "f2e1f72cf268ad4b67d48dbf759a5ff144f357c070cf68b7831f6c96a019e75a",
    "mixture/qwen3moe/q4_0/m": "b3e58934d5af7088660ff2699fde609bfdd8f2c0601c1d2348f8d84a0ad4545b",
}


@each_case("logits.json")
def test_logits(programs, random_model, name, recorded):
    assert logits_digest(name, programs, random_model) == WITH_Q8_0_ROUTERS.get(name, recorded)


@each_case("convert.json")
def test_convert(programs, random_model, name, recorded):
    assert_kept(converted(name, programs, random_model), recorded)
