// Gives each rank its columns of some rows that only the root has.
#pragma once

#include <span>
#include <vector>

#include "engine/model/node.h"

namespace bramble {

class ColumnScatter {
 public:
  // The ranks divide the `columns` of each embedding in whole units.
  ColumnScatter(const Node& node, Range columns, size_t unit);

  // `embeddings` is as for Residual::start. `own` gets [tokens][this rank's columns].
  void run(size_t tokens, std::span<const float> embeddings, float* own);

 private:
  const Node& node_;
  Range columns_;
  size_t unit_;
  std::vector<float> outgoing_;  // on the root, [worker][tokens][its columns]
  std::vector<std::span<std::byte>> parts_;
};

}  // namespace bramble
