// A head turns the last layer's normed residual into what a step returns.
#pragma once

#include <span>

#include "engine/model/activation.h"
#include "engine/model/step.h"

namespace bramble {

class Head {
 public:
  virtual ~Head() = default;

  // The matrices that read its input.
  virtual Readers readers() const = 0;
  // On the ranks of the last stage, for the last step.output_rows of `input`.
  virtual void compute(const Activation& input, const Step& step) = 0;
  // On those and on the root. Returns the rows on the root, and nothing on workers. Throws net::LinkError.
  virtual std::span<const float> gather(const Step& step) = 0;
};

}  // namespace bramble
