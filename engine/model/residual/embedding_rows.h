// The part of a step's embeddings that one rank needs. Only the root can look them up.
#pragma once

#include <span>

#include "engine/model/plan.h"
#include "engine/model/step.h"

namespace bramble {

class EmbeddingRows {
 public:
  EmbeddingRows(const ModelSpec& spec, const Slice& slice, const Step& step);

  size_t bytes() const { return tokens_ * stride() * sizeof(float); }
  // Copies them out of all of them, [tokens][ModelSpec::embedding_columns].
  void pack(std::span<const float> all, std::span<std::byte> out) const;
  // Where they lie, packed, for the next two.
  void find_at(const float* packed) { packed_ = packed; }

  // Empty unless the rank needs all those columns.
  std::span<const float> columns(size_t token, Range wanted) const;
  // Those of the layers whose embeddings the rank prepares.
  const float* layer_columns(size_t token) const { return packed_ + token * stride() + columns_.size(); }

 private:
  size_t stride() const { return columns_.size() + layer_columns_.size(); }

  size_t tokens_;
  Range columns_;
  Range layer_columns_;
  const float* packed_ = nullptr;
};

}  // namespace bramble
