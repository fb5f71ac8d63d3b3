#include "engine/cluster/loading/held_weights.h"

#include <utility>

namespace bramble {
namespace {

// Compared beside the id, so that no claim of a peer can make the kernels read past the weights.
std::vector<size_t> layout_of(const ModelConfig& config, const Slice& slice) {
  std::vector<size_t> layout;
  for (const TensorSpec& tensor : tensors_of(config.spec)) {
    const Range rows = slice.rows_of(tensor);
    const auto [role, layer, expert] = tensor.id;
    layout.insert(layout.end(),
                  {static_cast<size_t>(role), layer, expert, static_cast<size_t>(config.type_of(tensor.id)),
                   rows.begin, rows.end, tensor.shape.columns, tensor.experts_used});
  }
  return layout;
}

}  // namespace

Weights& HeldWeights::prepare(const ModelId& model, const ModelConfig& config, const Slice& slice) {
  std::vector<size_t> layout = layout_of(config, slice);
  if (is_complete_ && model == model_ && layout == layout_) return *weights_;
  release();
  model_ = model;
  layout_ = std::move(layout);
  return weights_.emplace(config, slice);
}

void HeldWeights::release() {
  is_complete_ = false;
  bytes_ = 0;
  weights_.reset();
}

void HeldWeights::mark_complete() {
  is_complete_ = true;
  bytes_ = weights_->memory().size();
}

}  // namespace bramble
