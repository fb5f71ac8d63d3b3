// The forward pass. Every rank runs this same code on its slice; one node is one stage of one rank.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/model/heads/draft_input.h"
#include "engine/model/heads/hidden_states.h"
#include "engine/model/heads/logits.h"
#include "engine/model/residual/handoff.h"
#include "engine/model/state/state.h"

namespace bramble {

class Transformer {
 public:
  // `weights` must outlive it.
  Transformer(const Node& node, const Weights& weights);

  // Enters a step in the state. Steps without an output may be admitted ahead of their turn. Throws
  // std::invalid_argument, and changes nothing.
  Batch admit(const Step& step);

  // These two throw net::LinkError. What they return on the root has step.output_rows rows.

  // Runs this rank's stage, and returns nothing unless that is the last.
  std::span<const float> forward(const Step& step, const Batch& batch, const EmbeddingRows& embeddings);
  // For a root that is not of the last stage.
  std::span<const float> receive_output(const Step& step) { return head_for(step).gather(step); }

  State& state() { return state_; }

 private:
  // A block that runs on the GPU is null here.
  struct Layer {
    ResidualNorm mixer_norm;
    std::unique_ptr<Block> mixer;
    Addition mixer_addition;
    ResidualNorm feed_forward_norm;
    std::unique_ptr<Block> feed_forward;
    Addition feed_forward_addition;
  };

  std::vector<Layer> make_layers();
  std::vector<LayerState*> layer_states();
  Head& head_for(const Step& step);
  TensorId norm_id_before_head(const Step& step) const;
  ResidualNorm norm_before_head(const Step& step);
  void run_stage(const Step& step, const Batch& batch, const EmbeddingRows& embeddings);
  void run_draft_layer(const Step& step, const Batch& batch, const EmbeddingRows& embeddings);
  void run_layer(const Layer& layer, const Batch& batch, const ResidualNorm& next_norm);
  void run_mixer(const Layer& layer, const Batch& batch, const ResidualNorm& next_norm);
  void run_gpu_layer(size_t index, const Layer& layer, const Batch& batch, size_t kept_tokens);
  void end_gpu_step(const Step& step);
  void expand(Block& block, const Batch& batch);

  Node node_;
  const Weights& weights_;
  Workspace workspace_;
  ReadAhead upcoming_;
  std::unique_ptr<Residual> residual_;
  Handoff handoff_;
  Activation inner_;
  std::unique_ptr<DraftInput> draft_input_;  // on the last stage of a model with a draft head
  std::unique_ptr<GpuLayers> gpu_;           // if the slice uses one
  std::vector<Layer> layers_;                // of this stage, with the draft head's last
  State state_;
  Logits logits_;
  HiddenStates hidden_states_;
};

}  // namespace bramble
