// A head turns the last layer's normed residual into what a step returns.
#pragma once

#include <span>

#include "engine/model/residual/residual.h"
#include "engine/model/step.h"

namespace bramble {

class Head {
 public:
  Head(const Node& node, const Weights& weights, const Readers& readers)
      : norm{weights.vector({Role::output_norm}), {.columns = node.spec().width, .readers = readers}} {}
  virtual ~Head() = default;

  // A row for each of `input`'s on the root, and nothing on workers. Throws net::LinkError.
  virtual std::span<const float> run(const Activation& input, const Step& step) = 0;

  const ResidualNorm norm;
};

}  // namespace bramble
