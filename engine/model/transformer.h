// The forward pass. Every rank runs this same code on its share; one node is a group of size one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/activation.h"
#include "engine/model/attention.h"
#include "engine/model/feed_forward.h"
#include "engine/model/logits.h"

namespace bramble {

struct Step {
  size_t position;  // of the first token
  size_t tokens;
  size_t logit_rows;   // how many of the last tokens need logits
  size_t best_logits;  // see Evaluator::evaluate
  size_t sequence;
};

// Throws std::invalid_argument.
void validate(const Step& step, const ModelConfig& config);

class Transformer {
 public:
  // `weights` must outlive it.
  Transformer(const Node& node, const Weights& weights);

  // `embeddings` is [tokens][width] on the root and empty on workers. So too the result, [logit_rows][vocab].
  // Throws net::LinkError.
  std::span<const float> forward(const Step& step, std::span<const float> embeddings);

  KvCache& cache() { return attention_.cache(); }

 private:
  // An RMSNorm and the matrices that read its output.
  struct NextNorm {
    const std::vector<float>& weights;
    Readers readers;
  };

  void distribute(std::span<const float> embeddings);
  void keep_last_tokens(size_t count);
  template <class Product>
  void add_to_residual(Stage stage, const NextNorm& next, const Product& product);
  void exchange(Activation& activation, const Matrix& next);

  Node node_;
  const Weights& weights_;
  size_t own_width_;
  size_t tokens_ = 0;
  std::vector<float> residual_;          // [batch][own width]
  std::vector<float> embedding_slices_;  // on the root, [rank][batch][its width]
  std::vector<std::span<std::byte>> parts_;
  Activation normed_;    // [batch][width]
  Activation attended_;  // [batch][heads * head_size]
  Activation hidden_;    // [batch * experts used][ffn_width]
  Attention attention_;
  FeedForward feed_forward_;
  ReadAhead upcoming_;
  Logits logits_;
};

}  // namespace bramble
