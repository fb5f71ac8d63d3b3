// The input of a draft head's layer: a token's embedding joined to the model's final state at the token
// before.
#pragma once

#include <optional>
#include <vector>

#include "engine/model/residual/residual.h"
#include "engine/model/state/recurrent_state.h"

namespace bramble {

// Every rank of the last stage has the states whole, and remembers the last one of each sequence.
class DraftInput {
 public:
  DraftInput(const Node& node, const Weights& weights);

  // One of these three chooses the states. `normed` must have float readers.

  // For a batch that the model has just run.
  void follow_model(const Batch& batch, const Activation& normed);
  // For the first guess after a sequence's end.
  void recall(size_t sequence);
  // For a later guess, which takes the head's own output in place of the model's.
  void follow_guess(const Activation& normed) { normed.read(0, state_row(0)); }

  // Starts the residual anew, for the head's layer.
  void project(size_t tokens, const EmbeddingRows& embeddings, Residual& residual);

  LayerState* state() { return &last_states_; }

 private:
  float* state_row(size_t row) { return &states_[row * width_]; }
  void remember(size_t sequence, size_t tokens);

  const Node& node_;
  const size_t width_;
  std::span<const float> embedding_norm_, state_norm_;
  Matrix projection_;
  RecurrentState last_states_;
  std::optional<size_t> tentative_position_;
  std::vector<float> states_;  // [1 + batch][width]; row i is that before token i
  std::vector<float> joined_;  // [batch][2 * width]
  Activation input_;
};

}  // namespace bramble
