#include "engine/model/plan.h"

#include <algorithm>

#include "engine/kernels/layout.h"

namespace bramble {

Plan make_plan(const Hyperparameters& hyper, size_t ranks) {
  Plan plan;
  for (size_t rank = 0; rank < ranks; ++rank) {
    const auto split = [&](size_t total, size_t unit) {
      const auto edge = [&](size_t index) {
        return std::min(total, divide_up(total, unit) * index / ranks * unit);
      };
      return Range{edge(rank), edge(rank + 1)};
    };
    const Range heads = split(hyper.heads, 1);
    const size_t group = hyper.heads / hyper.kv_heads;
    plan.push_back(
        {.heads = heads,
         .kv_heads = heads.size() > 0 ? Range{heads.begin / group, divide_up(heads.end, group)} : Range{},
         .residual = split(hyper.width, strip_rows),
         .hidden = split(hyper.ffn_width, strip_rows),
         .vocabulary = split(hyper.vocab_size, strip_rows)});
  }
  return plan;
}

Range rows_of(const Hyperparameters& hyper, const Share& share, Role role) {
  switch (role) {
    case Role::embedding:
      return {};
    case Role::query:
      return share.heads.times(hyper.head_size);
    case Role::key:
    case Role::value:
      return share.kv_heads.times(hyper.head_size);
    case Role::attention_output:
    case Role::down:
      return share.residual;
    case Role::gate:
    case Role::up:
      return share.hidden;
    case Role::output:
      return share.vocabulary;
    default:
      return {0, shape_of(hyper, role).rows};
  }
}

}  // namespace bramble
