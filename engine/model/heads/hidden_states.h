// The normed residual itself, which every rank of the last stage has whole after its last exchange.
#pragma once

#include <algorithm>

#include "engine/model/heads/head.h"

namespace bramble {

class HiddenStates final : public Head {
 public:
  HiddenStates(const Node& node, const Weights& weights)
      : node_(node),
        readers_{.first = std::to_address(weights.memory().end()), .any_float = true},
        source_(node.partition.stages.back().ranks[0]),
        values_(node.config.batch_size * node.spec().width * sizeof(float)) {}

  Readers readers() const override { return readers_; }

  void compute(const Activation& input, const Step& step) override {
    for (size_t row = 0; row < step.output_rows && node_.mesh.rank() == source_; ++row) {
      input.read(input.rows() - step.output_rows + row, values_.data<float>() + row * node_.spec().width);
    }
  }

  // [rows][width]
  std::span<const float> gather(const Step& step) override {
    const std::span rows(values_.data<float>(), step.output_rows * node_.spec().width);
    if (node_.mesh.rank() == 0) {
      if (source_ != 0) node_.mesh.collect(source_, std::as_writable_bytes(rows));
      return rows;
    }
    if (node_.mesh.rank() == source_) {
      std::ranges::copy(std::as_bytes(rows), node_.mesh.post(0, rows.size_bytes()).begin());
    }
    return {};
  }

 private:
  const Node& node_;
  Readers readers_;
  size_t source_;  // the root, if it is of the last stage
  Pages values_;
};

}  // namespace bramble
