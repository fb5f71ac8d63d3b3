// The ways a model file stores weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace bramble {

// Numbered as in GGUF.
enum class WeightType : uint32_t {
  f32 = 0,
  f16 = 1,
  q4_0 = 2,
  q4_1 = 3,
  q5_0 = 6,
  q5_1 = 7,
  q8_0 = 8,
  q2_k = 10,
  q3_k = 11,
  q4_k = 12,
  q5_k = 13,
  q6_k = 14,
  iq2_xxs = 16,
  iq2_xs = 17,
  iq3_xxs = 18,
  iq1_s = 19,
  iq4_nl = 20,
  iq3_s = 21,
  iq2_s = 22,
  iq4_xs = 23,
  iq1_m = 29,
  bf16 = 30,
  mxfp4 = 39,
};

struct WeightTypeInfo {
  WeightType type;
  std::string_view name;  // "Q4_0"
  size_t block_weights;   // a row's length is a multiple of this
  size_t block_bytes;
  uint32_t file_type;  // GGUF's general.file_type, for a file that is mostly of this type
};

std::span<const WeightTypeInfo> weight_types();
const WeightTypeInfo& type_info(WeightType type);
std::optional<WeightType> weight_type_from_id(uint32_t id);
bool is_quantized(WeightType type);

// Bytes that `weights` consecutive weights take in a file.
size_t file_bytes(WeightType type, size_t weights);

}  // namespace bramble
