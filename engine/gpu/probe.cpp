#include "engine/gpu/probe.h"

#include <random>

#include "engine/gpu/trial_memory.h"
#include "engine/kernels/half.h"

namespace bramble::gpu {
namespace {

constexpr size_t probe_cases = 16384;
constexpr size_t cases_per_group = 64;

enum Operation : size_t { fused, times, plus, divide, square_root, widen, operation_count };
constexpr const char* operation_names[] = {"fused multiply-adds", "multiplications", "additions",
                                           "divisions",           "square roots",    "conversions from f16"};

using Operands = std::array<float, 3>;
using Results = std::array<float, operation_count>;

Results results_on_cpu(const Operands& operands) {
  const auto [a, b, c] = operands;
  return {std::fma(a, b, c),
          a * b,
          a + c,
          a / b,
          std::sqrt(std::abs(a)),
          from_f16(static_cast<uint16_t>(std::bit_cast<uint32_t>(a)))};
}

// Exponents stay within `reach` of zero. Mantissas of few bits give ties, and an addend near the product
// gives cancellation.
std::vector<Operands> random_operands(uint32_t seed, int reach) {
  std::mt19937 random(seed);
  const auto number = [&](int exponent) {
    uint32_t kept = ~0U;
    for (auto thinnings = 2 + random() % 2; thinnings > 0; --thinnings) {
      kept &= static_cast<uint32_t>(random());
    }
    const uint32_t mantissa = (random() % 4 == 0 ? ~kept : kept) & 0x807FFFFFU;
    return std::ldexp(std::bit_cast<float>(mantissa | 0x3F800000U), exponent);
  };
  const auto within = [&](int most) { return static_cast<int>(random() % (2 * most + 1)) - most; };
  std::vector<Operands> cases(probe_cases);
  for (auto& [a, b, c] : cases) {
    const int first = within(reach);
    const int second = random() % 2 == 0 ? within(reach) : within(4);
    a = number(first);
    b = number(second);
    c = random() % 8 == 0 ? -(a * b) : number(first + second + within(random() % 2 == 0 ? 2 : 30));
  }
  return cases;
}

// Which operations differ from the CPU's.
std::array<bool, operation_count> differences(Device& device, uint32_t seed, int reach) {
  const std::vector<Operands> cases = random_operands(seed, reach);
  TrialMemory memory(device, probe_cases * (sizeof(Operands) + sizeof(Results)));
  const std::array<Address, 2> arguments{memory.put(cases), memory.take(probe_cases * sizeof(Results))};
  device.run({probe_shader}, arguments, {probe_cases / cases_per_group});
  const std::vector<Results> found = memory.get<Results>(arguments[1], probe_cases);
  std::array<bool, operation_count> differs{};
  for (size_t i = 0; i < probe_cases; ++i) {
    const Results expected = results_on_cpu(cases[i]);
    for (size_t j = 0; j < operation_count; ++j) differs[j] |= !have_same_bits(found[i][j], expected[j]);
  }
  return differs;
}

constexpr int ordinary_reach = 15;
constexpr int full_reach = 155;  // to zero and to infinity

}  // namespace

void probe_arithmetic(Device& device) {
  Arithmetic& arithmetic = device.arithmetic();
  const auto ordinary = differences(device, 0, ordinary_reach);
  const auto extreme = differences(device, 0, full_reach);
  arithmetic.fuses = !ordinary[fused];
  arithmetic.keeps_subnormals &= !extreme[times] && !extreme[plus] && !(arithmetic.fuses && extreme[fused]);
  arithmetic.keeps_half_subnormals = !ordinary[widen] && !extreme[widen];
}

std::string wrong_operation(Device& device, uint32_t seed) {
  for (const int reach : {ordinary_reach, 3 * ordinary_reach, full_reach}) {
    const auto differs = differences(device, seed, reach);
    const auto first = std::ranges::find(differs, true);
    if (first != differs.end()) return operation_names[first - differs.begin()];
  }
  return {};
}

}  // namespace bramble::gpu
