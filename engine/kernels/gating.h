#pragma once

#include <cstdint>

namespace bramble {

// How a gate g and a value u become one number.
enum class Gating : uint32_t {
  silu,          // g * sigmoid(g) * u
  gelu,          // GELU(g) * u, in the form with tanh
  clamped_silu,  // g * sigmoid(1.702 g) * (u + 1), with g at most 7 and u within 7 of zero
  sigmoid,       // sigmoid(g) * u
};

}  // namespace bramble
