#include "engine/gpu/speed.h"

#include <chrono>

#include "engine/gpu/operations.h"
#include "engine/gpu/trial_memory.h"
#include "engine/kernels/repack.h"

namespace bramble::gpu {
namespace {

// Long enough for a card to raise its clocks.
constexpr double least_trial_seconds = 0.05;
constexpr size_t trial_tokens = 96;
constexpr size_t trial_columns = 4096;
constexpr size_t most_trial_rows = 4096;
// Well beyond any card's cache.
constexpr size_t trial_weight_bytes = 256 << 20;
constexpr size_t trial_scratch_bytes = 32 << 20;
constexpr uint32_t small_numbers = 0x24112411;  // in every type, and tame; see shaders/arithmetic.glsl

// Each is one submission, of twice as much work as the last: add(amount). Returns the amount for each second.
template <class Add>
double rate_of(Device& device, const Add& add) {
  add(1);  // compiles its shaders
  device.finish();
  for (size_t amount = 1;; amount *= 2) {
    const auto start = std::chrono::steady_clock::now();
    add(amount);
    device.finish();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (time.count() > least_trial_seconds) return static_cast<double>(amount) / time.count();
  }
}

}  // namespace

Speed measure_speed(Device& device, WeightType type) {
  TrialMemory memory(device, trial_weight_bytes + 2 * trial_scratch_bytes);
  const Address weights = memory.take(trial_weight_bytes);
  const Address scratch = memory.take(trial_scratch_bytes);
  const Address outputs = memory.take(trial_tokens * most_trial_rows * sizeof(float));
  const Input input = Input::carve(memory, trial_tokens * trial_columns);
  device.fill(weights, trial_weight_bytes, small_numbers);
  make_input(device, weights, trial_tokens, trial_columns, 0, {}, input);

  const size_t bytes = strip_bytes(type, trial_columns);
  constexpr size_t most_strips = most_trial_rows / strip_rows;
  const auto strips_per_second = [&](size_t tokens) {
    return rate_of(device, [&](size_t strips) {
      for (size_t done = 0; done < strips; done += most_strips) {
        const Address first = weights + done % (trial_weight_bytes / bytes - most_strips) * bytes;
        multiply(device, {type, first, std::min(strips, most_strips) * strip_rows, trial_columns}, input,
                 {tokens}, outputs);
      }
    });
  };
  const Input attended{outputs, weights + trial_weight_bytes / 2};
  constexpr size_t heads = 32, head_size = 128, positions = 2 * attention_segment;
  const double attended_tokens_per_second = rate_of(device, [&](size_t tokens) {
    constexpr size_t most = 32;
    for (size_t done = 0; done < tokens; done += most) {
      const size_t count = std::min(tokens, most);
      attend(device, {weights, heads / 4, head_size, positions, KvType::f16},
             {input.values, positions - count, count, heads}, scratch, trial_scratch_bytes, attended);
    }
  });
  return {strips_per_second(1) * static_cast<double>(bytes),
          strips_per_second(trial_tokens) * trial_tokens * strip_rows * trial_columns,
          attended_tokens_per_second * 2 * heads * head_size * positions};
}

}  // namespace bramble::gpu
