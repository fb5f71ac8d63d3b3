// Several matrices times one input, in one meeting of the threads.
#pragma once

#include <vector>

#include "engine/model/blocks/block.h"

namespace bramble {

// A token's results lie side by side in its row of the scratch, each matrix's in whole strips.
class Projection {
 public:
  explicit Projection(const BlockParts& parts) : node_(parts.node), workspace_(parts.workspace) {}

  // Returns the column at which its results start. `bias` is as for add_bias.
  size_t add(const Matrix& matrix, std::span<const float> bias = {});
  size_t columns() const { return strips_.size() * strip_rows; }

  void run(const Activation& input);
  // Of the latest run.
  size_t tokens() const { return tokens_; }
  float* row(size_t token) const { return workspace_.scratch.data() + token * columns(); }

 private:
  struct Strip {
    const Matrix* matrix;
    size_t index;
    std::span<const float> bias;
  };

  const Node& node_;
  Workspace& workspace_;
  std::vector<Strip> strips_;
  size_t tokens_ = 0;
};

// To a strip of a matrix's product. `bias` is for all the matrix's rows, or empty.
void add_bias(std::span<const float> bias, const Matrix& matrix, size_t strip, size_t tokens,
              StripOutput& out);

}  // namespace bramble
