// Gemma 4's further embedding of each token for each layer, which joins the residual at that layer's end.
#pragma once

#include <span>
#include <vector>

#include "engine/model/activation.h"
#include "engine/model/residual/embedding_rows.h"

namespace bramble {

// In both functions, `residual` is [tokens][width].
class LayerEmbeddings {
 public:
  LayerEmbeddings(const Node& node, const Weights& weights);

  // Each rank prepares those of some of its stage's layers, and one exchange gives every rank all. Here
  // `residual` is as before the model's first layer.
  void start(std::span<const float> residual, const EmbeddingRows& embeddings, ReadAhead& upcoming);
  // For the last tokens of those. Nothing travels.
  void add(uint32_t layer, std::span<float> residual);
  const Activation& prepared() const { return embeddings_; }

 private:
  void take_input(std::span<const float> residual, const Matrix& reader);
  void multiply(const Activation& input, const Matrix& matrix);

  const Node& node_;
  const Weights& weights_;
  const size_t width_;
  const size_t size_;  // of one layer's
  const Range layers_;
  Activation input_, gated_;
  Activation embeddings_;        // [token][layer][size]
  std::vector<float> products_;  // [batch][own rows of the latest matrix]
};

}  // namespace bramble
