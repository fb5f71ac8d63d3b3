#include "engine/gpu/self_check.h"

#include <fmt/format.h>

#include <random>

#include "engine/gpu/operations.h"
#include "engine/gpu/probe.h"
#include "engine/gpu/trial_memory.h"
#include "engine/kernels/repack.h"

namespace bramble::gpu {
namespace {

class SelfCheck {
 public:
  explicit SelfCheck(Device& device);

  void check_inputs();
  void check_products(const WeightTypeInfo& info);
  void check_attention(KvType type);

 private:
  static constexpr size_t columns = 256;
  static constexpr size_t tokens = 19;  // a tile and a part of one
  static constexpr size_t count = tokens * columns;
  static constexpr size_t tiny_token = 17;  // which gives subnormals, and so takes the slow paths

  void expect(std::string_view what, Address found, std::span<const float> expected);
  Address token_at(size_t token) const { return source_ + token * columns * sizeof(float); }

  Device& device_;
  const KernelSet& cpu_ = scalar_kernels;
  TrialMemory memory_;
  std::vector<float> values_;
  std::vector<uint16_t> weights_;
  Address source_, strip_, results_;
  Input input_;
};

SelfCheck::SelfCheck(Device& device)
    : device_(device), memory_(device, 1 << 20), values_(count), weights_(1 << 15) {
  std::minstd_rand random;
  for (float& value : values_) value = static_cast<float>(random() % 4001) / 200 - 10;
  for (size_t i = 0; i < columns; ++i) values_[tiny_token * columns + i] *= i < columns / 2 ? 2e-31F : 1e-39F;
  // With bit 6 of every odd byte clear, no weight of any type is NaN.
  for (uint16_t& weight : weights_) weight = static_cast<uint16_t>(random() & 0xBFFFU);
  source_ = memory_.put(values_);
  strip_ = memory_.put(weights_);
  results_ = memory_.take(count * sizeof(float));
  input_ = Input::carve(memory_, count);
}

void SelfCheck::expect(std::string_view what, Address found, std::span<const float> expected) {
  if (!std::ranges::equal(memory_.get(found, expected.size()), expected, have_same_bits)) {
    refuse_device(device_, what);
  }
}

void SelfCheck::check_inputs() {
  for (const Gating gating : {Gating::silu, Gating::gelu, Gating::clamped_silu, Gating::sigmoid}) {
    std::vector<float> gated(values_.begin(), values_.end() - columns);
    cpu_.apply_gate(gating, gated.data(), &values_[columns], gated.size());
    make_input(device_, source_, tokens - 1, columns, 0, {token_at(1), columns, gating}, input_);
    expect("gates", input_.values, gated);
  }

  std::vector<float> capped = values_;
  cpu_.soft_cap(capped.data(), count, 3);
  const Address logits = memory_.put(values_);
  scale_logits(device_, {logits, count, 1, 3}, 1);
  expect("soft caps", logits, capped);

  std::vector<float> factors(tokens);
  for (size_t i = 0; i < count; i += block_size) factors[i / columns] += cpu_.sum_of_squares(&values_[i]);
  for (float& factor : factors) factor = 1 / std::sqrt(factor / columns + 1e-5F);
  inverse_rms(device_, source_, tokens, {columns}, 1e-5F, results_);
  expect("norms", results_, factors);
}

void SelfCheck::check_products(const WeightTypeInfo& info) {
  const auto* strip = reinterpret_cast<const std::byte*>(weights_.data());
  std::vector<float> expected(tokens * strip_rows);
  for (size_t token = 0; token < tokens; ++token) {
    InputBlock blocks[columns / block_size];
    const InputBlock* quantized = blocks;
    const float* floats = &values_[token * columns];
    for (size_t i = 0; i < columns; i += block_size) cpu_.quantize(floats + i, blocks[i / block_size]);
    float* out = &expected[token * strip_rows];
    is_quantized(info.type) ? cpu_.multiply_quantized(info.type, strip, columns, &quantized, 1, out)
                            : cpu_.multiply_floats(info.type, strip, columns, &floats, 1, out);
  }
  make_input(device_, source_, tokens, columns, 0, {}, input_);
  // Items that have experts, here all the first, are multiplied one by one.
  for (const Address choices : {Address{}, memory_.put(std::array<uint32_t, tokens>{})}) {
    device_.fill(results_, count * sizeof(float), 0);
    multiply(device_, {info.type, strip_, strip_rows, columns}, input_, {tokens, 1, choices}, results_);
    expect(fmt::format("products with {} weights", info.name), results_, expected);
  }
}

// The weights stand in for the cache, and some of the values for the queries and the sinks.
void SelfCheck::check_attention(KvType type) {
  constexpr size_t size = 32, heads = 3, query_tokens = 3, capacity = attention_segment + strip_rows;
  constexpr size_t position = attention_segment - 1, window = 200;
  std::vector<std::byte> cache(capacity * size * 4);
  std::ranges::copy(std::as_bytes(std::span(weights_)).first(cache.size()), cache.begin());
  const size_t key_bytes = type == KvType::q8 ? strip_bytes(WeightType::q8_0, size) / strip_rows : 2 * size;
  std::byte* values = &cache[capacity * key_bytes];
  auto* scales = reinterpret_cast<float*>(values + capacity * size);
  if (type == KvType::q8) std::copy_n(values_.data(), capacity, scales);

  std::vector<float> expected(query_tokens * heads * size);
  for (size_t i = 0; i < query_tokens * heads; ++i) {
    const size_t end = position + i / heads + 1;
    const AttentionQuery query{&values_[i * size], end, &expected[i * size], end - window,
                               values_[i % heads]};
    cpu_.attend({cache.data(), values, size, capacity, type, scales}, &query, 1);
  }
  const size_t scratch_bytes = 2 * attention_bytes_per_token(heads, size, capacity);
  attend(device_, {memory_.put(cache), 1, size, capacity, type},
         {source_, position, query_tokens, heads, window, false, source_}, memory_.take(scratch_bytes),
         scratch_bytes, input_);
  expect(type == KvType::q8 ? "attention over a q8 cache" : "attention", input_.values, expected);
}

}  // namespace

void refuse_device(const Device& device, std::string_view what_differs) {
  throw DeviceError(
      fmt::format("{} is refused, since it differs from the CPU in {}; try a newer driver, and report it",
                  device.facts().title(), what_differs));
}

void check_against_scalar(Device& device) {
  if (const std::string wrong = wrong_operation(device); !wrong.empty()) refuse_device(device, wrong);
  SelfCheck check(device);
  check.check_inputs();
  for (const WeightTypeInfo& info : weight_types()) check.check_products(info);
  for (const KvType type : {KvType::f16, KvType::q8}) check.check_attention(type);
}

}  // namespace bramble::gpu
