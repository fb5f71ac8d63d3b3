#include "engine/kernels/self_check.h"

#include <algorithm>
#include <random>
#include <vector>

#include "engine/kernels/repack.h"

namespace bramble {
namespace {

constexpr size_t columns = 256;
constexpr size_t tokens = 29;  // whole tiles and a remainder in every set, and enough to be unpacked for

std::vector<float> run_kernels(const KernelSet& set) {
  std::minstd_rand random;
  std::vector<float> values(tokens * columns);
  for (float& value : values) value = static_cast<float>(random() % 4001) / 500 - 4;
  std::vector<InputBlock> blocks(values.size() / block_size);
  for (size_t i = 0; i < blocks.size(); ++i) set.quantize(&values[i * block_size], blocks[i]);
  const float* value_rows[tokens];
  const InputBlock* block_rows[tokens];
  for (size_t t = 0; t < tokens; ++t) {
    value_rows[t] = &values[t * columns];
    block_rows[t] = &blocks[t * columns / block_size];
  }

  // With bit 6 of every odd byte clear, no weight of any type is NaN. MXFP4's overflow alike in every set.
  std::vector<uint16_t> weights(strip_bytes(WeightType::f32, columns) / 2);
  for (uint16_t& weight : weights) weight = static_cast<uint16_t>(random() & 0xBFFFU);
  auto* strip = reinterpret_cast<std::byte*>(weights.data());

  std::vector<float> results;
  const auto next = [&](size_t count) { return &*results.insert(results.end(), count, 0); };
  for (const WeightTypeInfo& info : weight_types()) {
    float* out = next(tokens * strip_rows);
    if (is_quantized(info.type)) {
      set.multiply_quantized(info.type, strip, columns, block_rows, tokens, out);
    } else {
      set.multiply_floats(info.type, strip, columns, value_rows, tokens, out);
    }
  }
  for (const KvType type : {KvType::f16, KvType::q8}) {
    const AttentionQuery query{values.data(), attention_segment + 3, next(32), 37, 0.5F};
    set.attend({strip, strip, 32, attention_segment + strip_rows, type, values.data()}, &query, 1);
  }
  *next(1) = set.sum_of_squares(values.data());
  set.softmax_terms(values.data(), 35, 4, 9, next(35));
  const auto next_copy = [&] { return std::copy_n(values.data(), columns, next(columns)) - columns; };
  for (const Gating gating : {Gating::silu, Gating::gelu, Gating::clamped_silu, Gating::sigmoid}) {
    set.apply_gate(gating, next_copy(), value_rows[1], columns);
  }
  set.soft_cap(next_copy(), columns, 3);
  set.gelu(next_copy(), columns);
  set.layer_norm(next_copy(), columns, value_rows[1], value_rows[2], 1e-5F);
  set.convolve(value_rows[1], 4, value_rows[2], 2, next(2 * strip_rows));
  const DeltaToken steps[] = {{value_rows[1], value_rows[2], 0.9F, 0.1F},
                              {value_rows[3], value_rows[4], 1, 1}};
  set.delta_rule(values.data(), columns / strip_rows, steps, 2, next_copy());
  return results;
}

}  // namespace

bool matches_scalar(const KernelSet& set) {
  const std::vector<float> expected = run_kernels(scalar_kernels);
  const std::vector<float> actual = run_kernels(set);
  return std::ranges::equal(std::as_bytes(std::span(expected)), std::as_bytes(std::span(actual)));
}

}  // namespace bramble
