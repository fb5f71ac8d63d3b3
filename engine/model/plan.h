// Which rows of each matrix a rank computes. Matrices are only ever split by output rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/spec/hyperparameters.h"

namespace bramble {

constexpr size_t divide_up(size_t value, size_t unit) {
  return (value + unit - 1) / unit;
}

constexpr size_t round_up(size_t value, size_t unit) {
  return divide_up(value, unit) * unit;
}

struct Range {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  Range times(size_t unit) const { return {begin * unit, end * unit}; }
  bool operator==(const Range&) const = default;
};

// Any of these may be empty when there are many ranks.
struct Share {
  Range heads;
  Range kv_heads;  // those that its query heads use; neighbours may both keep one
  Range residual;  // this and the next two start at multiples of 32
  Range hidden;    // of every expert
  Range vocabulary;

  bool operator==(const Share&) const = default;
};

// One share per rank, in rank order.
using Plan = std::vector<Share>;

// Each rank's relative part of the work. Whole numbers, so that every rank makes the same plan.
using Portions = std::vector<uint32_t>;

// At least one portion must be above zero.
Plan make_plan(const Hyperparameters& hyper, const Portions& portions);

// Vectors and the router are small, and every rank holds them whole. No rank holds the embedding.
Range rows_of(const Hyperparameters& hyper, const Share& share, Role role);

}  // namespace bramble
