"""Each weight type reads, and each quantiser writes, exactly as the gguf package does."""

import gguf
import numpy as np
import pytest

from support.shapes import WEIGHT_TYPES, Tensor


def convert(programs, direction, kind, data):
    source, target = programs.folder / "in", programs.folder / "out"
    data.tofile(source)
    programs.tool("kernels_convert", direction, int(kind), source, target)
    return target.read_bytes()


@pytest.mark.parametrize("name", WEIGHT_TYPES)
def test_dequantize(programs, name):
    tensor = Tensor("matrix", WEIGHT_TYPES[name], (64, 512))
    found = np.frombuffer(convert(programs, "dequantize", tensor.kind, tensor.data()), np.float32)
    np.testing.assert_array_equal(found, tensor.values().ravel())
    assert len(np.unique(found)) > (16 if name == "mxfp4" else 1000)


@pytest.mark.parametrize("name", [name for name in WEIGHT_TYPES if name[:3] in ("iq1", "iq2", "iq3", "mxf")])
def test_dequantize_any_bytes(programs, name):
    """Enough of them to meet every entry of a codebook, subnormal scales, and each of MXFP4's exponents."""
    kind = WEIGHT_TYPES[name]
    blocks = np.random.default_rng(1).integers(0, 256, (4096, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(blocks, kind).ravel()
    found = np.frombuffer(convert(programs, "dequantize", kind, blocks), np.float32)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["f16", "q8_0", "q4_0", "mxfp4"])
def test_quantize(programs, name):
    rng = np.random.default_rng(1)
    values = rng.standard_normal((256, 64)) * 10.0 ** rng.uniform(-9, 3, (256, 1))
    values[0] = 0
    values[1] = np.resize([127, -127, 0.5, 1.5, -2.5], 64)  # ties, and equal magnitudes of both signs
    values = values.astype(np.float32)
    kind = WEIGHT_TYPES[name]
    assert convert(programs, "quantize", kind, values) == gguf.quantize(values, kind).tobytes()


def test_every_f16_value(programs):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    kind = WEIGHT_TYPES["f16"]
    widened = np.frombuffer(convert(programs, "dequantize", kind, halves), np.float32)
    np.testing.assert_array_equal(widened, halves.astype(np.float32))

    finite = np.sort(widened[np.isfinite(widened)])
    values = np.concatenate([finite, (finite[1:] + finite[:-1]) / 2, np.float32([1e6, -np.inf, np.nan])])
    narrowed = np.frombuffer(convert(programs, "quantize", kind, values), np.float16)
    np.testing.assert_array_equal(narrowed, np.clip(values, -65504, 65504).astype(np.float16))
