#pragma once

#include <cstddef>

namespace bramble {

constexpr size_t divide_up(size_t value, size_t unit) {
  return (value + unit - 1) / unit;
}

constexpr size_t round_up(size_t value, size_t unit) {
  return divide_up(value, unit) * unit;
}

}  // namespace bramble
