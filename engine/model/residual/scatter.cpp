#include "engine/model/residual/scatter.h"

#include <algorithm>

namespace bramble {

ColumnScatter::ColumnScatter(const Node& node, Range columns, size_t unit)
    : node_(node), columns_(columns), unit_(unit), parts_(node.plan.size()) {
  if (node.mesh.rank() > 0) return;
  outgoing_.resize(node.config.batch_size * (columns.size() - node.slice().of(columns.size(), unit).size()));
}

void ColumnScatter::run(size_t tokens, std::span<const float> embeddings, float* own) {
  const size_t own_rank = node_.mesh.rank();
  const size_t stride = node_.spec().embedding_columns();
  parts_[own_rank] =
      std::as_writable_bytes(std::span(own, tokens * node_.slice().of(columns_.size(), unit_).size()));
  float* unused = outgoing_.data();
  for (size_t rank = 0; own_rank == 0 && rank < parts_.size(); ++rank) {
    const Range columns = node_.plan[rank].of(columns_.size(), unit_);
    const std::span slice(rank == 0 ? own : unused, tokens * columns.size());
    if (rank > 0) unused += slice.size();
    for (size_t token = 0; token < tokens; ++token) {
      std::ranges::copy(embeddings.subspan(token * stride + columns_.begin + columns.begin, columns.size()),
                        slice.data() + token * columns.size());
    }
    parts_[rank] = std::as_writable_bytes(slice);
  }
  node_.mesh.scatter(parts_);
}

}  // namespace bramble
