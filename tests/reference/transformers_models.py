"""The random models as transformers loads them."""

import json
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

from support import references
from support.hf_layout import PUBLISHED, Layout
from support.random_model import write_hf
from support.shapes import Shape


def load(folder: Path, nested: bool = False) -> torch.nn.Module:
    kind = transformers.AutoModelForImageTextToText if nested else transformers.AutoModelForCausalLM
    options = {"dtype": torch.float32, "attn_implementation": "eager", "output_loading_info": True}
    if "quantization_config" in json.loads((folder / "config.json").read_text()):
        options["quantization_config"] = transformers.Mxfp4Config(dequantize=True)
    model, report = kind.from_pretrained(folder, **options)
    assert not report["unexpected_keys"], report["unexpected_keys"]
    assert nested or not report["missing_keys"], report["missing_keys"]  # a tower is only sampled
    return torch.nn.Module.float(model)  # MXFP4 is unpacked to BF16, which holds it exactly


def load_random(shape: Shape, layout: Layout = PUBLISHED, **changes: object) -> torch.nn.Module:
    """`changes` replace keys of config.json."""
    with tempfile.TemporaryDirectory() as name:
        config = write_hf(Path(name), shape, "f32", layout=layout) / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | changes))
        return load(Path(name), layout.nested)


def kept_logits(model: torch.nn.Module, tokens: np.ndarray) -> np.ndarray:
    return model(torch.tensor(tokens[None], dtype=torch.long)).logits[0, references.KEPT_POSITIONS].numpy()
