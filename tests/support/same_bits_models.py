"""Small models that between them take every path through the forward pass."""

from dataclasses import replace

from support.shapes import SHAPES, RopeScaling, Shape

# name: (shape, recipe)
MODELS = {
    "llama-q4_0": (replace(SHAPES["tiny"], rope_scaling=RopeScaling("yarn", 4, 128)), "q4_0"),
    "llama-mixed": (SHAPES["tiny"], "mixed"),
    "qwen2-f16": (SHAPES["tiny-qwen2"], "f16"),
    "qwen3-q4_k_m": (SHAPES["tiny-qwen3"], "q4_k_m"),
    "qwen3moe-mixed": (SHAPES["tiny-qwen3moe"], "mixed"),
    # Heads that end inside a block of 32, fewer heads than ranks, and a vocabulary that fills no vector.
    "odd-q8_0": (Shape("llama", 160, 224, 2, 4, 2, 40, 301), "q8_0"),
}
