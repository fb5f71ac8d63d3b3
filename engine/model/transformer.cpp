#include "engine/model/transformer.h"

#include <stdexcept>

#include "engine/model/blocks/list.h"
#include "engine/model/cost.h"

namespace bramble {
namespace {

Workspace make_workspace(const Node& node) {
  Workspace workspace;
  for (const RopeSpec& rope : node.spec().ropes) workspace.ropes.emplace_back(rope, node.config.batch_size);
  workspace.scratch.resize(node.config.batch_size * scratch_columns(node.config, node.slice()));
  return workspace;
}

}  // namespace

std::span<const float> Transformer::forward(const Step& step, std::span<const float> embeddings) {
  const Batch batch = begin(step);
  Head& head = step.output == Step::Output::logits ? static_cast<Head&>(logits_) : hidden_states_;

  residual_->start(batch.tokens, embeddings, layers_[0].mixer_norm);
  node_.profile.lap(Activity::embedding);
  for (size_t i = 0; i < layers_.size(); ++i) {
    // Past the last state, only the tokens that need an output matter.
    if (i == last_with_state_) residual_->keep_last_tokens(step.output_rows);
    run_layer(layers_[i], batch, i + 1 < layers_.size() ? layers_[i + 1].mixer_norm : head.norm);
    if (residual_->tokens() == 0) return {};
  }

  residual_->normed.exchange(upcoming_);
  return head.run(residual_->normed, step);
}

// It finds the residual normed for its mixer, and leaves it normed for whatever follows.
void Transformer::run_layer(const Layer& layer, const Batch& batch, const ResidualNorm& next_norm) {
  residual_->normed.exchange(upcoming_);
  expand(*layer.mixer, batch);
  if (residual_->tokens() == 0) return;
  inner_.exchange(upcoming_);
  residual_->add_and_norm(*layer.mixer, inner_, layer.mixer_addition, layer.feed_forward_norm);
  node_.profile.lap(Activity::attention_output);

  residual_->normed.exchange(upcoming_);
  expand(*layer.feed_forward, batch);
  inner_.exchange(upcoming_);
  residual_->add_and_norm(*layer.feed_forward, inner_, layer.feed_forward_addition, next_norm);
  node_.profile.lap(Activity::down);
}

void Transformer::expand(Block& block, const Batch& batch) {
  inner_.begin(block.inner_form, residual_->tokens());
  block.expand(batch, residual_->normed, inner_);
  block.list_chosen_matrices(upcoming_);
}

Batch Transformer::begin(const Step& step) {
  validate(step);
  const Batch batch{step.sequence, state_.begin_step(step), step.tokens, step.is_tentative()};
  node_.pool.for_each(batch.tokens, [&](size_t token) {
    for (Rope& rope : workspace_.ropes) rope.place(token, batch.position + token);
  });
  upcoming_.restart();
  return batch;
}

void Transformer::validate(const Step& step) const {
  if (step.tokens == 0 || step.tokens > node_.config.batch_size || step.output_rows > step.tokens ||
      step.output > Step::Output::hidden_states || step.best_logits > max_best_logits) {
    throw std::invalid_argument("a step does not fit the batch size");
  }
  state_.require_step_room(step);
}

Transformer::Transformer(const Node& node, const Weights& weights)
    : node_(node),
      workspace_(make_workspace(node_)),
      upcoming_(node.kernels, weights),
      residual_(node.spec().post_norms ? make_whole_residual(node_, weights, workspace_, upcoming_)
                                       : make_sliced_residual(node_)),
      inner_(node_, Activation::Norm::none),
      layers_(make_layers(weights)),
      last_with_state_(layers_up_to_last_state(node.spec()) - 1),
      state_(node.config, layer_states(), checkpoint_positions(node.config)),
      logits_(node_, weights),
      hidden_states_(node_, weights) {
  for (const Layer& layer : layers_) {
    inner_.reserve(layer.mixer->inner_form);
    inner_.reserve(layer.feed_forward->inner_form);
  }
}

std::vector<Transformer::Layer> Transformer::make_layers(const Weights& weights) {
  std::vector<Layer> layers;
  for (const LayerSpec& spec : node_.spec().layers) {
    const BlockParts parts{node_, weights, workspace_, static_cast<uint32_t>(layers.size())};
    const auto norm = [&](Role role, Exchange exchange) {
      return ResidualNorm{parts.vector(role),
                          {.columns = node_.spec().width, .readers = parts.readers(exchange)}};
    };
    layers.push_back({norm(Role::mixer_norm, Exchange::mixer_input),
                      make_block(spec.mixer, parts),
                      {spec.output_scale, parts.vector(Role::mixer_post_norm)},
                      norm(Role::feed_forward_norm, Exchange::feed_forward_input),
                      make_block(spec.feed_forward, parts),
                      {spec.output_scale, parts.vector(Role::feed_forward_post_norm), parts.layer}});
  }
  return layers;
}

std::vector<LayerState*> Transformer::layer_states() const {
  std::vector<LayerState*> states;
  for (const Layer& layer : layers_) {
    if (LayerState* state = layer.mixer->state()) states.push_back(state);
  }
  return states;
}

}  // namespace bramble
