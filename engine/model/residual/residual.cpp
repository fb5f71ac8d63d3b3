#include "engine/model/residual/residual.h"

#include <algorithm>

namespace bramble {

Residual::Residual(const Node& own_node, Range held_columns)
    : normed(own_node, Activation::Norm::rms),
      node(own_node),
      columns(held_columns),
      values(node.config.batch_size * columns.size()) {
  normed.reserve({node.spec().width});
}

void Residual::keep_last_tokens(size_t count) {
  if (count < token_count) std::copy(row(token_count - count), row(token_count), row(0));
  token_count = count;
}

}  // namespace bramble
