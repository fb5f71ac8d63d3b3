#include "engine/model/node_speed.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "engine/cpu/machine.h"
#include "engine/kernels/repack.h"
#include "engine/model/activation.h"

namespace bramble {
namespace {

using Milliseconds = std::chrono::milliseconds;

constexpr size_t trial_columns = 2048;
constexpr size_t trial_tokens = 96;

// Runs of `work` per second: the median of three spells, each an average, as a busy node's stalls must count.
template <class Work>
double runs_per_second(Milliseconds spell, const Work& work) {
  std::array<double, 3> rates{};
  for (double& rate : rates) {
    const auto start = std::chrono::steady_clock::now();
    std::chrono::duration<double> time{};
    for (; time < spell; time = std::chrono::steady_clock::now() - start, ++rate) work();
    rate /= time.count();
  }
  std::ranges::sort(rates);
  return rates[1];
}

// Well beyond the CPU's cache, but never enough to have a small container killed before it can be planned
// for.
size_t trial_memory_bytes() {
  const size_t wanted = std::clamp<size_t>(4 * largest_cache_bytes(), 32 << 20, 128 << 20);
  return std::clamp<size_t>(available_memory() / 2, 4 << 20, wanted);
}

class Trials {
 public:
  Trials(WeightType type, const KernelSet& kernels, ThreadPool& pool)
      : type_(type),
        kernels_(kernels),
        pool_(pool),
        strip_bytes_(strip_bytes(type, trial_columns)),
        memory_(trial_memory_bytes(), Pages::Size::huge),
        blocks_(trial_tokens * block_stride),
        floats_(trial_tokens * float_stride) {
    std::memset(memory_.data(), 0x11, memory_.size());  // small, normal numbers in every type
    for (size_t token = 0; token < trial_tokens; ++token) {
      block_rows_[token] = &blocks_[token * block_stride];
      float_rows_[token] = &floats_[token * float_stride];
    }
  }

  // Strips per second, going round `bytes` of memory.
  double products(Milliseconds spell, size_t tokens, size_t bytes) {
    const size_t strips = std::max<size_t>(1, std::min(bytes, memory_.size()) / strip_bytes_);
    const size_t count = pool_.size() * (tokens == 1 ? 32 : 4);
    return static_cast<double>(count) * runs_per_second(spell, [&] {
             pool_.for_each(count, [&](size_t i) { multiply((next_ + i) % strips, tokens); });
             next_ += count;
           });
  }

  // Multiply-adds per second.
  double attention(Milliseconds spell) {
    constexpr size_t head_size = 64;
    constexpr size_t positions = attention_segment;
    const KvHead cache{memory_.data<uint16_t>(), memory_.data<uint16_t>(), head_size, positions};
    const size_t count = 8 * pool_.size();
    const auto attend = [&](size_t /*index*/) {
      float out[max_attention_queries][head_size];
      AttentionQuery queries[max_attention_queries];
      for (size_t i = 0; i < max_attention_queries; ++i) queries[i] = {float_rows_[i], positions, out[i]};
      kernels_.attend(cache, queries, max_attention_queries);
    };
    return static_cast<double>(count * max_attention_queries * 2 * head_size * positions) *
           runs_per_second(spell, [&] { pool_.for_each(count, attend); });
  }

 private:
  // Padded as an Activation's rows are.
  static constexpr size_t block_stride = trial_columns / block_size + 4;
  static constexpr size_t float_stride = trial_columns + 16;

  void multiply(size_t strip, size_t tokens) const {
    const std::byte* weights = memory_.data() + strip * strip_bytes_;
    StripOutput out;
    if (is_quantized(type_)) {
      kernels_.multiply_quantized(type_, weights, trial_columns, block_rows_.data(), tokens, out.rows[0]);
    } else {
      kernels_.multiply_floats(type_, weights, trial_columns, float_rows_.data(), tokens, out.rows[0]);
    }
  }

  WeightType type_;
  const KernelSet& kernels_;
  ThreadPool& pool_;
  size_t strip_bytes_;
  Pages memory_;
  std::vector<InputBlock> blocks_;
  std::vector<float> floats_;
  std::array<const InputBlock*, trial_tokens> block_rows_{};
  std::array<const float*, trial_tokens> float_rows_{};
  size_t next_ = 0;
};

}  // namespace

NodeSpeed measure_node_speed(WeightType type, const KernelSet& kernels, ThreadPool& pool,
                             bool may_use_fewer) {
  Trials trials(type, kernels, pool);
  const auto bytes = static_cast<double>(strip_bytes(type, trial_columns));
  NodeSpeed speed{.cache_bytes = static_cast<double>(largest_cache_bytes())};
  pool.use(pool.capacity());
  speed.prefill =
      trials.products(Milliseconds(30), trial_tokens, SIZE_MAX) * trial_tokens * strip_rows * trial_columns;
  for (const size_t threads :
       {may_use_fewer ? divide_up(pool.capacity(), 2) : pool.capacity(), pool.capacity()}) {
    pool.use(threads);
    speed.decode = std::max(speed.decode, trials.products(Milliseconds(30), 1, SIZE_MAX) * bytes);
  }
  speed.cached_decode = trials.products(Milliseconds(10), 1, largest_cache_bytes() / 8) * bytes;
  speed.attention = trials.attention(Milliseconds(10));
  return speed;
}

}  // namespace bramble
