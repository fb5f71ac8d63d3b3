// Passages in, vectors or scores out: all that the server knows of an embedding model or a reranker.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/embed/model_kind.h"
#include "engine/embed/passage.h"

namespace bramble {

// Used from one thread at a time. A passage's result has the same bits whatever is embedded with it.
class Embedder {
 public:
  // Asked before each batch, which may be every millisecond. False ends the work. May be empty.
  using GoOn = std::function<bool()>;

  virtual ~Embedder() = default;

  // The most that a passage may have.
  virtual size_t max_tokens() const = 0;

  // Returns [passages][output_size(model)]: pooled vectors that are not yet normalised, or a reranker's raw
  // scores. Nothing if `go_on` said no. The numbers may be NaN if the weights hold one. Throws
  // std::invalid_argument for an empty or too long passage, and whatever the implementation names.
  virtual std::optional<std::vector<float>> embed(std::span<const Passage> passages, const GoOn& go_on) = 0;

 protected:
  // Throws std::invalid_argument, naming the index of the first that cannot be embedded.
  void check(std::span<const Passage> passages, size_t vocab_size) const;
};

// The first `dimensions` numbers of a vector, or all for 0; then scaled to length 1 if `normalize`.
std::vector<float> finish_vector(std::span<const float> pooled, size_t dimensions, bool normalize);

float finish_score(float raw, ScoreActivation activation);

}  // namespace bramble
