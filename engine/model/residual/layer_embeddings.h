// Gemma 4's further embedding of each token for each layer, which joins the residual at that layer's end.
#pragma once

#include <span>
#include <vector>

#include "engine/model/activation.h"
#include "engine/model/residual/scatter.h"

namespace bramble {

// In both functions, `residual` is [tokens][width].
class LayerEmbeddings {
 public:
  LayerEmbeddings(const Node& node, const Weights& weights);

  // Each rank prepares those of some layers, and one exchange gives every rank all. `embeddings` is as for
  // Residual::start.
  void start(std::span<const float> residual, std::span<const float> embeddings, ReadAhead& upcoming);
  // For the last tokens of those. Nothing travels.
  void add(uint32_t layer, std::span<float> residual);

 private:
  void take_input(std::span<const float> residual, const Matrix& reader);
  void multiply(const Activation& input, const Matrix& matrix);

  const Node& node_;
  const Weights& weights_;
  const size_t width_;
  const size_t size_;  // of one layer's
  ColumnScatter scatter_;
  Activation input_, gated_;
  Activation embeddings_;         // [token][layer][size]
  std::vector<float> looked_up_;  // [batch][own layers][size]
  std::vector<float> products_;   // [batch][own rows of the latest matrix]
};

}  // namespace bramble
