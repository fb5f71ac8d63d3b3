#include "engine/model/plan.h"

#include <algorithm>
#include <numeric>

namespace bramble {

Range Slice::of(size_t total, size_t unit) const {
  const auto edge = [&](size_t point) {
    return std::min(total, (divide_up(total, unit) * point + whole_ / 2) / whole_ * unit);
  };
  return {edge(part_.begin), edge(part_.end)};
}

Range Slice::serving(size_t count, size_t serves) const {
  const Range served = of(count * serves, 1);
  return served.size() > 0 ? Range{served.begin / serves, divide_up(served.end, serves)} : Range{};
}

Range Slice::rows_of(const TensorSpec& tensor) const {
  const auto [kind, unit, serves] = tensor.split;
  const size_t rows = tensor.shape.rows;
  if (kind == Split::Kind::whole) return {0, rows};
  if (kind == Split::Kind::in_file) return {};
  return serves == 1 ? of(rows, unit) : serving(rows / unit, serves).times(unit);
}

Plan make_plan(const Shares& shares) {
  const size_t whole = std::accumulate(shares.begin(), shares.end(), size_t{0});
  Plan plan;
  size_t before = 0;
  for (const uint32_t share : shares) {
    plan.emplace_back(Range{before, before + share}, whole);
    before += share;
  }
  return plan;
}

}  // namespace bramble
