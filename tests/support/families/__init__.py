"""Random models of the families that differ from Llama in whole blocks, one file for each."""

from support.families import gemma4, gpt_oss, qwen35

REAL_SHAPES = qwen35.SHAPES | gemma4.SHAPES | gpt_oss.SHAPES
