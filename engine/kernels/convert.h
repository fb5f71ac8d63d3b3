// Between floats and weights as files store them. The same on every machine.
#pragma once

#include <cstddef>
#include <span>

#include "engine/kernels/weight_type.h"

namespace bramble {

// Fills `values`, a whole number of blocks, from `bytes`.
void dequantize(WeightType type, const std::byte* bytes, std::span<float> values);

// `type` is F32, F16, Q8_0, Q4_0 or MXFP4. Writes file_bytes(type, values.size()) bytes.
void quantize(WeightType type, std::span<const float> values, std::byte* bytes);

}  // namespace bramble
