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

std::span<const float> Transformer::forward(const Step& step, const Batch& batch,
                                            const EmbeddingRows& embeddings) {
  const bool is_last = node_.slice().is_last();
  if (layers_.empty() || (step.is_guess() && !is_last)) return {};
  node_.pool.for_each(batch.tokens, [&](size_t token) {
    for (Rope& rope : workspace_.ropes) rope.place(token, batch.position + token);
  });
  upcoming_.restart();
  step.is_guess() ? run_draft_layer(step, batch, embeddings) : run_stage(step, batch, embeddings);
  if (gpu_) end_gpu_step(step);
  if (!is_last) handoff_.send(*residual_);
  if (!is_last || residual_->tokens() == 0) return {};

  residual_->normed.exchange(upcoming_);
  std::span<const float> output;
  if (step.output_rows > 0) {
    if (!gpu_ || step.output == Step::Output::hidden_states) head_for(step).compute(residual_->normed, step);
    output = head_for(step).gather(step);
  }
  if (step.is_guess()) {
    draft_input_->follow_guess(residual_->normed);
  } else if (draft_input_) {
    draft_input_->follow_model(batch, residual_->normed);
    run_draft_layer(step, batch, embeddings);
  }
  return output;
}

void Transformer::run_stage(const Step& step, const Batch& batch, const EmbeddingRows& embeddings) {
  const Range own = node_.slice().layers_of(node_.spec()).within({0, node_.spec().main_layers()});
  residual_->start(batch.tokens, embeddings);
  if (own.begin > 0) handoff_.receive(*residual_, upcoming_);
  residual_->apply(layers_[0].mixer_norm);
  if (gpu_) gpu_->begin_step();
  node_.profile.lap(Activity::embedding);

  // Past the last state, only the tokens that need an output matter. A draft head reads them all.
  const size_t last_with_state = draft_input_ ? SIZE_MAX : layers_up_to_last_state(node_.spec()) - 1;
  const ResidualNorm final_norm = norm_before_head(step);
  for (size_t i = 0; i < own.size() && residual_->tokens() > 0; ++i) {
    const size_t kept = own.begin + i == last_with_state ? step.output_rows : residual_->tokens();
    if (!layers_[i].feed_forward) {
      run_gpu_layer(own.begin + i, layers_[i], batch, kept);
      continue;
    }
    residual_->keep_last_tokens(kept);
    run_layer(layers_[i], batch, i + 1 < own.size() ? layers_[i + 1].mixer_norm : final_norm);
  }
}

// For the model's own tokens, the layer only takes their keys and values.
void Transformer::run_draft_layer(const Step& step, const Batch& batch, const EmbeddingRows& embeddings) {
  if (step.is_guess() && step.earlier_guesses == 0) draft_input_->recall(batch.sequence);
  draft_input_->project(batch.tokens, embeddings, *residual_);
  residual_->apply(layers_.back().mixer_norm);
  if (!step.is_guess()) residual_->keep_last_tokens(0);
  run_layer(layers_.back(), batch, norm_before_head(step));
}

// It finds the residual normed for its mixer, and leaves it normed for whatever follows.
void Transformer::run_layer(const Layer& layer, const Batch& batch, const ResidualNorm& next_norm) {
  run_mixer(layer, batch, layer.feed_forward_norm);
  if (residual_->tokens() == 0) return;

  upcoming_.begin_with([&] { layer.feed_forward->list_likely_matrices(residual_->normed, upcoming_); });
  residual_->normed.exchange(upcoming_);
  expand(*layer.feed_forward, batch);
  inner_.exchange(upcoming_);
  residual_->add_and_norm(*layer.feed_forward, inner_, layer.feed_forward_addition, next_norm);
  node_.profile.lap(Activity::down);
}

void Transformer::run_mixer(const Layer& layer, const Batch& batch, const ResidualNorm& next_norm) {
  residual_->normed.exchange(upcoming_);
  expand(*layer.mixer, batch);
  if (residual_->tokens() == 0) return;
  inner_.exchange(upcoming_);
  residual_->add_and_norm(*layer.mixer, inner_, layer.mixer_addition, next_norm);
  node_.profile.lap(Activity::attention_output);
}

// Each of its blocks norms the residual for itself.
void Transformer::run_gpu_layer(size_t index, const Layer& layer, const Batch& batch, size_t kept_tokens) {
  if (layer.mixer) {
    gpu_->return_residual();
    residual_->apply(layer.mixer_norm);
    residual_->keep_last_tokens(kept_tokens);
    run_mixer(layer, batch, {});
  } else {
    gpu_->run_mixer(index, batch, kept_tokens);
  }
  if (kept_tokens > 0) gpu_->run_feed_forward(index);
}

// The residual comes back only if more than the logits need it.
void Transformer::end_gpu_step(const Step& step) {
  const bool is_last = node_.slice().is_last();
  const bool wants_states = step.output == Step::Output::hidden_states;
  if (is_last && step.output_rows > 0 && !wants_states) {
    logits_.compute_on(*gpu_, norm_id_before_head(step), step);
  }
  if (is_last && !wants_states && !draft_input_) return gpu_->end_step();
  gpu_->return_residual();
  if (is_last && residual_->tokens() > 0) residual_->apply(norm_before_head(step));
}

void Transformer::expand(Block& block, const Batch& batch) {
  inner_.begin(block.inner_form, residual_->tokens());
  block.expand(batch, residual_->normed, inner_);
  block.list_chosen_matrices(upcoming_);
}

Head& Transformer::head_for(const Step& step) {
  return step.output == Step::Output::hidden_states ? static_cast<Head&>(hidden_states_) : logits_;
}

TensorId Transformer::norm_id_before_head(const Step& step) const {
  return step.is_guess() ? of_draft_head(node_.spec(), Role::draft_output_norm) : TensorId{Role::output_norm};
}

// Only the last stage has its weights.
ResidualNorm Transformer::norm_before_head(const Step& step) {
  Readers readers = head_for(step).readers();
  readers.any_float |= draft_input_ != nullptr;
  return {weights_.vector(norm_id_before_head(step)), {.columns = node_.spec().width, .readers = readers}};
}

Batch Transformer::admit(const Step& step) {
  if (step.tokens == 0 || step.tokens > node_.config.batch_size || step.output_rows > step.tokens ||
      step.output > Step::Output::guess || step.best_logits > max_best_logits) {
    throw std::invalid_argument("a step does not fit the batch size");
  }
  if (!step.is_guess()) return {step.sequence, state_.begin_step(step), step.tokens, step.is_tentative()};
  const size_t length = state_.length(step.sequence);
  if (!node_.spec().has_draft_head || step.tokens > 1 || length == 0 ||
      step.earlier_guesses >= max_step_tokens || length + step.earlier_guesses >= node_.config.context) {
    throw std::invalid_argument("the model cannot guess there");
  }
  return {step.sequence, length + step.earlier_guesses, 1};
}

Transformer::Transformer(const Node& node, const Weights& weights)
    : node_(node),
      weights_(weights),
      workspace_(make_workspace(node_)),
      upcoming_(node.kernels, weights),
      residual_(node.spec().post_norms ? make_whole_residual(node_, weights, workspace_, upcoming_)
                                       : make_sliced_residual(node_)),
      handoff_(node_),
      inner_(node_, Activation::Norm::none),
      draft_input_(node.spec().has_draft_head && node.slice().is_last()
                       ? std::make_unique<DraftInput>(node_, weights)
                       : nullptr),
      gpu_(weights.on_gpu() != nullptr
               ? std::make_unique<GpuLayers>(node_, *weights.on_gpu(), workspace_, *residual_)
               : nullptr),
      layers_(make_layers()),
      state_(node.config, state_shapes(node.spec()), layer_states(), checkpoint_positions(node.config)),
      logits_(node_, weights),
      hidden_states_(node_, weights) {
  for (const Layer& layer : layers_) {
    if (layer.mixer) inner_.reserve(layer.mixer->inner_form);
    if (layer.feed_forward) inner_.reserve(layer.feed_forward->inner_form);
  }
}

std::vector<Transformer::Layer> Transformer::make_layers() {
  std::vector<Layer> layers;
  const Range own = node_.slice().layers_of(node_.spec());
  for (size_t index = own.begin; index < own.end; ++index) {
    const LayerSpec& spec = node_.spec().layers[index];
    const BlockParts parts{node_, weights_, workspace_, static_cast<uint32_t>(index)};
    const auto norm = [&](Role role, Exchange exchange) {
      return ResidualNorm{parts.vector(role),
                          {.columns = node_.spec().width, .readers = parts.readers(exchange)}};
    };
    const Slice& slice = node_.slice();
    layers.push_back({norm(Role::mixer_norm, Exchange::mixer_input),
                      slice.has_mixer_on_gpu(node_.spec(), index) ? nullptr : make_block(spec.mixer, parts),
                      {spec.output_scale, parts.vector(Role::mixer_post_norm)},
                      norm(Role::feed_forward_norm, Exchange::feed_forward_input),
                      slice.gpu_layers().contains(index) ? nullptr : make_block(spec.feed_forward, parts),
                      {spec.output_scale, parts.vector(Role::feed_forward_post_norm), parts.layer}});
  }
  return layers;
}

std::vector<LayerState*> Transformer::layer_states() {
  std::vector<LayerState*> states;
  size_t index = node_.slice().layers_of(node_.spec()).begin;
  for (const Layer& layer : layers_) {
    if (LayerState* state = layer.mixer ? layer.mixer->state() : gpu_->state_of(index)) {
      states.push_back(state);
    }
    ++index;
  }
  if (draft_input_) states.push_back(draft_input_->state());
  return states;
}

}  // namespace bramble
