"""Small models that between them take every path through the forward pass."""

from dataclasses import replace

from support.shapes import SHAPES, RopeScaling, Shape

NARROW = Shape("llama", 128, 160, 2, 4, 2, 32, 288)
# name: (shape, recipe)
MODELS = {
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
