"""Small models that between them take every path through the forward pass."""

from dataclasses import replace

from support.references import FAMILY_CASES
from support.shapes import SHAPES, RopeScaling, Shape

NARROW = Shape("llama", 128, 160, 2, 4, 2, 32, 288)
# name: (shape, recipe)
LLAMA_LIKE = {
    "llama-q4_0": (replace(SHAPES["tiny"], rope_scaling=RopeScaling("yarn", 4, 128)), "q4_0"),
    "llama-mixed": (SHAPES["tiny"], "mixed"),
    "qwen2-f16": (SHAPES["tiny-qwen2"], "f16"),
    "qwen3-q4_k_m": (SHAPES["tiny-qwen3"], "q4_k_m"),
    "qwen3moe-mixed": (SHAPES["tiny-qwen3moe"], "mixed"),
    # Heads that end inside a block of 32, fewer heads than ranks, and a vocabulary that fills no vector.
    "odd-q8_0": (Shape("llama", 160, 224, 2, 4, 2, 40, 301), "q8_0"),
    "smollm3-q8_0": (replace(NARROW, arch="smollm3", layers=4, tied=True), "q8_0"),
    "granite-bf16": (replace(NARROW, arch="granite"), "bf16"),
    "granitemoe-q4_0": (replace(NARROW, arch="granitemoe", ffn=96, experts=6, experts_used=3), "q4_0"),
    # No run is longer than the original context, so all take LongRoPE's short factors.
    "phi3-q4_0": (
        replace(NARROW, arch="phi3", rope_fraction=0.75, rope_scaling=RopeScaling("longrope", 8, 4096)),
        "q4_0",
    ),
    "mistral3-q8_0": (replace(NARROW, arch="mistral3", rope_scaling=RopeScaling("yarn", 8, 8)), "q8_0"),
}
# Windows are shorter than the 20 tokens of an emulated run.
FAMILIES = {
    # Heads of the real size, two to a K-quant block, so that no reordering can move columns by whole blocks.
    "qwen35-q4_k_m": (
        replace(
            FAMILY_CASES["qwen35"], width=256, layers=2, period=2, key_heads=2, value_heads=4, state_size=128
        ),
        "q4_k_m",
    ),
    "qwen35moe-mixed": (replace(FAMILY_CASES["qwen35moe"], layers=2, period=2, key_heads=3), "mixed"),
    "gemma3-q8_0": (replace(FAMILY_CASES["gemma3"], layers=6, width=96, ffn=96, window=12), "q8_0"),
    "gemma4_e2b-q4_0": (
        replace(FAMILY_CASES["gemma4_e2b"], layers=4, period=2, sharing_layers=2, kv_heads=1, window=12),
        "q4_0",
    ),
    "gemma4_12b-bf16": (replace(FAMILY_CASES["gemma4_12b"], layers=2, window=12), "bf16"),
    "gemma4_26b-mixed": (replace(FAMILY_CASES["gemma4_26b"], layers=2, window=12), "mixed"),
    "gpt_oss-q8_0": (replace(FAMILY_CASES["gpt_oss_mxfp4"], window=12), "q8_0"),
    "lfm2-f16": (replace(FAMILY_CASES["lfm2"], layers=2, attending=(1,)), "f16"),
    "lfm2moe-q4_0": (replace(FAMILY_CASES["lfm2moe"], layers=3, dense_layers=1), "q4_0"),
}
MODELS = LLAMA_LIKE | FAMILIES
