// The normed residual itself, which every rank has whole after the last exchange.
#pragma once

#include "engine/model/heads/head.h"

namespace bramble {

class HiddenStates final : public Head {
 public:
  HiddenStates(const Node& node, const Weights& weights)
      : Head(node, weights, {.first = std::to_address(weights.memory().end()), .any_float = true}),
        node_(node),
        values_(node.config.batch_size * node.spec().width * sizeof(float)) {}

  // [rows][width]
  std::span<const float> run(const Activation& input, const Step& /*step*/) override {
    const size_t rows = node_.mesh.rank() == 0 ? input.rows() : 0;
    const size_t width = node_.spec().width;
    for (size_t row = 0; row < rows; ++row) input.read(row, values_.data<float>() + row * width);
    return {values_.data<float>(), rows * width};
  }

 private:
  const Node& node_;
  Pages values_;
};

}  // namespace bramble
