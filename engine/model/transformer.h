// The forward pass. Every rank runs this same code on its slice; one node is a group of size one.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/model/heads/hidden_states.h"
#include "engine/model/heads/logits.h"
#include "engine/model/residual/residual.h"
#include "engine/model/state/state.h"

namespace bramble {

class Transformer {
 public:
  // `weights` must outlive it.
  Transformer(const Node& node, const Weights& weights);

  // Throws std::invalid_argument.
  void validate(const Step& step) const;

  // `embeddings` is [tokens][ModelSpec::embedding_columns] on the root and empty on workers. So too the
  // result, which has step.output_rows rows. Throws net::LinkError, and as validate does.
  std::span<const float> forward(const Step& step, std::span<const float> embeddings);

  State& state() { return state_; }

 private:
  struct Layer {
    ResidualNorm mixer_norm;
    std::unique_ptr<Block> mixer;
    Addition mixer_addition;
    ResidualNorm feed_forward_norm;
    std::unique_ptr<Block> feed_forward;
    Addition feed_forward_addition;
  };

  std::vector<Layer> make_layers(const Weights& weights);
  std::vector<LayerState*> layer_states() const;
  Batch begin(const Step& step);
  void run_layer(const Layer& layer, const Batch& batch, const ResidualNorm& next_norm);
  void expand(Block& block, const Batch& batch);

  Node node_;
  Workspace workspace_;
  ReadAhead upcoming_;
  std::unique_ptr<Residual> residual_;
  Activation inner_;
  std::vector<Layer> layers_;
  size_t last_with_state_;
  State state_;
  Logits logits_;
  HiddenStates hidden_states_;
};

}  // namespace bramble
