#include "engine/cluster/loading/held_share.h"

#include <utility>

namespace bramble {
namespace {

// Compared beside the id, so that no claim of a peer can make the kernels read past the weights.
std::vector<size_t> layout_of(const ModelConfig& config, const Share& share) {
  std::vector<size_t> layout;
  for (const TensorId id : tensor_ids(config.hyper)) {
    const Range rows = rows_of(config.hyper, share, id.role);
    layout.insert(layout.end(), {static_cast<size_t>(id.role), static_cast<size_t>(config.type_of(id)),
                                 rows.begin, rows.end, shape_of(config.hyper, id.role).columns});
  }
  return layout;
}

}  // namespace

Weights& HeldShare::prepare(const ModelId& model, const ModelConfig& config, const Share& share) {
  std::vector<size_t> layout = layout_of(config, share);
  if (is_complete_ && model == model_ && layout == layout_) return *weights_;
  release();
  model_ = model;
  layout_ = std::move(layout);
  return weights_.emplace(config, share);
}

void HeldShare::release() {
  is_complete_ = false;
  bytes_ = 0;
  weights_.reset();
}

void HeldShare::mark_complete() {
  is_complete_ = true;
  bytes_ = weights_->memory().size();
}

}  // namespace bramble
