#include "engine/model/plan.h"

#include <algorithm>
#include <numeric>

#include "engine/kernels/layout.h"

namespace bramble {

Plan make_plan(const Hyperparameters& hyper, const Portions& portions) {
  const size_t whole = std::accumulate(portions.begin(), portions.end(), size_t{0});
  Plan plan;
  size_t before = 0;
  for (const uint32_t portion : portions) {
    const auto split = [&](size_t total, size_t unit) {
      const auto edge = [&](size_t point) {
        return std::min(total, (divide_up(total, unit) * point + whole / 2) / whole * unit);
      };
      return Range{edge(before), edge(before + portion)};
    };
    const Range heads = split(hyper.heads, 1);
    const size_t group = hyper.heads / hyper.kv_heads;
    plan.push_back(
        {.heads = heads,
         .kv_heads = heads.size() > 0 ? Range{heads.begin / group, divide_up(heads.end, group)} : Range{},
         .residual = split(hyper.width, strip_rows),
         .hidden = split(hyper.ffn_width, strip_rows),
         .vocabulary = split(hyper.vocab_size, strip_rows)});
    before += portion;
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
