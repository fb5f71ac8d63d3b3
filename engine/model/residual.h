// The residual stream. A rank holds its slice of the columns; only their normed form travels.
#pragma once

#include <span>
#include <vector>

#include "engine/model/blocks/block.h"

namespace bramble {

// An RMSNorm of the residual, and the form in which its output is gathered.
struct ResidualNorm {
  std::span<const float> weights;
  ActivationForm form;
};

// Each change ends with the norm that follows it, strip by strip, so that finished columns travel while the
// rest are computed.
class Residual {
 public:
  explicit Residual(const Node& node);

  // `embeddings` is [tokens][width] on the root and empty on workers.
  void start(size_t tokens, std::span<const float> embeddings, const ResidualNorm& norm);
  // Adds `scale` times the block's output.
  void add_and_norm(const Block& block, const Activation& inner, float scale, const ResidualNorm& norm);
  // Drops the others. `normed` keeps them until the next change.
  void keep_last_tokens(size_t count);
  size_t tokens() const { return tokens_; }

  // Has this rank's columns after each change, and awaits its exchange.
  Activation normed;

 private:
  void scatter(std::span<const float> embeddings);
  template <class Change>
  void change_and_norm(const ResidualNorm& norm, const Change& change);

  const Node& node_;
  Range columns_;
  size_t tokens_ = 0;
  std::vector<float> values_;            // [batch][own columns]
  std::vector<float> embedding_slices_;  // on the root, [worker][batch][its columns]
  std::vector<std::span<std::byte>> parts_;
};

}  // namespace bramble
