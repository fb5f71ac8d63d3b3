#include "engine/model/node_speed.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "engine/cpu/machine.h"
#include "engine/kernels/repack.h"
#include "engine/model/trial_product.h"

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

// Well beyond the CPU's cache, but never enough to have a small container killed.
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
        product_(kernels, trial_columns, trial_tokens) {
    std::memset(memory_.data(), 0x11, memory_.size());  // small, normal numbers in every type
  }

  // Strips per second, going round `bytes` of memory.
  double products(Milliseconds spell, size_t tokens, size_t bytes) {
    const size_t strips = std::max<size_t>(1, std::min(bytes, memory_.size()) / strip_bytes_);
    const size_t count = pool_.size() * (tokens == 1 ? 32 : 4);
    return static_cast<double>(count) * runs_per_second(spell, [&] {
             pool_.for_each(count, [&](size_t i) {
               product_.run(type_, memory_.data() + (next_ + i) % strips * strip_bytes_, tokens);
             });
             next_ += count;
           });
  }

  // Multiply-adds per second.
  double attention(Milliseconds spell) {
    constexpr size_t head_size = 64;
    constexpr size_t positions = attention_segment;
    const KvHead cache{memory_.data(), memory_.data(), head_size, positions};
    const size_t count = 8 * pool_.size();
    const auto attend = [&](size_t /*index*/) {
      float out[max_attention_queries][head_size];
      AttentionQuery queries[max_attention_queries];
      for (size_t i = 0; i < max_attention_queries; ++i) queries[i] = {product_.zeros(i), positions, out[i]};
      kernels_.attend(cache, queries, max_attention_queries);
    };
    return static_cast<double>(count * max_attention_queries * 2 * head_size * positions) *
           runs_per_second(spell, [&] { pool_.for_each(count, attend); });
  }

 private:
  WeightType type_;
  const KernelSet& kernels_;
  ThreadPool& pool_;
  size_t strip_bytes_;
  Pages memory_;
  TrialProduct product_;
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
