#include "engine/kernels/weight_type.h"

#include <algorithm>
#include <array>

namespace bramble {
namespace {

constexpr auto types = std::to_array<WeightTypeInfo>({
    {WeightType::f32, "F32", 1, 4, 0},
    {WeightType::f16, "F16", 1, 2, 1},
    {WeightType::bf16, "BF16", 1, 2, 32},
    {WeightType::q8_0, "Q8_0", 32, 34, 7},
    {WeightType::q4_0, "Q4_0", 32, 18, 2},
    {WeightType::q4_1, "Q4_1", 32, 20, 3},
    {WeightType::q5_0, "Q5_0", 32, 22, 8},
    {WeightType::q5_1, "Q5_1", 32, 24, 9},
    {WeightType::q2_k, "Q2_K", 256, 84, 10},
    {WeightType::q3_k, "Q3_K", 256, 110, 12},
    {WeightType::q4_k, "Q4_K", 256, 144, 15},
    {WeightType::q5_k, "Q5_K", 256, 176, 17},
    {WeightType::q6_k, "Q6_K", 256, 210, 18},
    {WeightType::iq4_nl, "IQ4_NL", 32, 18, 25},
    {WeightType::iq4_xs, "IQ4_XS", 256, 136, 30},
    {WeightType::iq3_s, "IQ3_S", 256, 110, 26},
    {WeightType::iq3_xxs, "IQ3_XXS", 256, 98, 23},
    {WeightType::iq2_s, "IQ2_S", 256, 82, 28},
    {WeightType::iq2_xs, "IQ2_XS", 256, 74, 20},
    {WeightType::iq2_xxs, "IQ2_XXS", 256, 66, 19},
    {WeightType::iq1_m, "IQ1_M", 256, 56, 31},
    {WeightType::iq1_s, "IQ1_S", 256, 50, 24},
    {WeightType::mxfp4, "MXFP4", 32, 17, 38},
});

}  // namespace

std::span<const WeightTypeInfo> weight_types() {
  return types;
}

const WeightTypeInfo& type_info(WeightType type) {
  return *std::ranges::find(types, type, &WeightTypeInfo::type);
}

std::optional<WeightType> weight_type_from_id(uint32_t id) {
  const auto type = static_cast<WeightType>(id);
  if (std::ranges::find(types, type, &WeightTypeInfo::type) == types.end()) return std::nullopt;
  return type;
}

bool is_quantized(WeightType type) {
  return type_info(type).block_weights > 1;
}

size_t file_bytes(WeightType type, size_t weights) {
  const WeightTypeInfo& info = type_info(type);
  return weights / info.block_weights * info.block_bytes;
}

}  // namespace bramble
