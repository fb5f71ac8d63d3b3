// Which rows of each matrix a rank computes. Matrices are only ever split by output rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/spec/tensor_table.h"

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

// A rank's rows of anything that the ranks divide. The ranges may be empty when there are many ranks.
class Slice {
 public:
  // Everything.
  Slice() = default;
  // The part from `part.begin / whole` to `part.end / whole`.
  Slice(Range part, size_t whole) : part_(part), whole_(whole) {}

  // It starts at a multiple of `unit`.
  Range of(size_t total, size_t unit) const;
  // Of `count` things that each serve `serves` divided ones, such as KV heads: those that serve this rank's.
  Range serving(size_t count, size_t serves) const;
  Range rows_of(const TensorSpec& tensor) const;

 private:
  Range part_{0, 1};
  size_t whole_ = 1;
};

// One slice per rank, in rank order.
using Plan = std::vector<Slice>;

// Each rank's relative part of the work. Whole numbers, so that every rank makes the same plan.
using Shares = std::vector<uint32_t>;

// At least one share must be above zero.
Plan make_plan(const Shares& shares);

}  // namespace bramble
