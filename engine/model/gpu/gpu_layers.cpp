#include "engine/model/gpu/gpu_layers.h"

#include "engine/model/gpu/gpu_feed_forward.h"

namespace bramble {
namespace {

GpuScratch scratch_in(const gpu::Buffer& buffer, const ModelConfig& config) {
  gpu::Carver memory{buffer.address()};
  return {config, memory};
}

}  // namespace

GpuLayers::GpuLayers(const Node& node, const GpuWeights& weights, const Workspace& workspace,
                     Residual& residual)
    : node_(node),
      weights_(weights),
      device_(weights.device),
      workspace_(workspace),
      residual_(residual),
      scratch_memory_(device_, GpuScratch::bytes_needed(node.config)),
      scratch_(scratch_in(scratch_memory_, node.config)) {
  for (size_t layer = 0; layer < node.spec().layers.size(); ++layer) {
    if (!node.slice().has_mixer_on_gpu(node.spec(), layer)) continue;
    const auto& spec = std::get<AttentionSpec>(node.spec().layers[layer].mixer);
    attention_.try_emplace(layer, parts_of(layer), node.config,
                           spec.borrows_kv ? &attention_.at(spec.kv_layer) : nullptr);
  }
}

LayerState* GpuLayers::state_of(size_t layer) {
  const auto found = attention_.find(layer);
  return found == attention_.end() ? nullptr : found->second.state();
}

void GpuLayers::begin_step() {
  const size_t tokens = residual_.tokens();
  device_.side_by_side([&] {
    for (size_t i = 0; i < workspace_.ropes.size(); ++i) {
      device_.upload(scratch_.cosines[i], std::as_bytes(workspace_.ropes[i].cosines(tokens)));
      device_.upload(scratch_.sines[i], std::as_bytes(workspace_.ropes[i].sines(tokens)));
    }
    if (workspace_.layer_embeddings == nullptr) return;
    const size_t columns = node_.slice().layers_of(node_.spec()).size() * node_.spec().layer_embedding_width;
    layer_embeddings_ = {scratch_.layer_embeddings, tokens, columns};
    for (size_t token = 0; token < tokens; ++token) {
      device_.upload(layer_embeddings_.last(tokens - token).first,
                     std::as_bytes(std::span(workspace_.layer_embeddings->values(token), columns)));
    }
  });
}

GpuRows GpuLayers::take_residual() {
  if (!rows_) {
    rows_ = {scratch_.residual, residual_.tokens(), node_.spec().width};
    device_.upload(rows_->first, std::as_bytes(residual_.rows()));
  }
  return *rows_;
}

void GpuLayers::return_residual() {
  if (rows_) device_.download(rows_->first, std::as_writable_bytes(residual_.rows()));
  end_step();
}

void GpuLayers::end_step() {
  rows_.reset();
  device_.finish();
  node_.profile.lap(Activity::gpu);
}

void GpuLayers::run_mixer(size_t layer, const Batch& batch, size_t kept_tokens) {
  const GpuParts parts = parts_of(layer);
  attention_.at(layer).run(batch, take_residual(), kept_tokens);
  rows_ = rows_->last(kept_tokens);
  residual_.keep_last_tokens(kept_tokens);
  if (kept_tokens == 0) return;
  parts.add({.source = scratch_.output,
             .weights = parts.vector(Role::mixer_post_norm),
             .base = rows_->first,
             .results = rows_->first,
             .scale = node_.spec().layers[layer].output_scale},
            kept_tokens);
}

void GpuLayers::run_feed_forward(size_t layer) {
  const GpuParts parts = parts_of(layer);
  const GpuRows rows = take_residual();
  const bool has_embedding = workspace_.layer_embeddings != nullptr;
  bramble::run_feed_forward(parts, rows);
  parts.add({.source = scratch_.output,
             .weights = parts.vector(Role::feed_forward_post_norm),
             .base = rows.first,
             .scalar = has_embedding ? 0 : parts.vector(Role::layer_scalar),
             .results = rows.first,
             .scale = node_.spec().layers[layer].output_scale},
            rows.count);
  if (has_embedding) add_layer_embedding(parts);
}

// As LayerEmbeddings::add.
void GpuLayers::add_layer_embedding(const GpuParts& parts) {
  const GpuRows rows = *rows_;
  const size_t size = node_.spec().layer_embedding_width;
  const size_t column = (parts.layer - node_.slice().layers_of(node_.spec()).begin) * size;
  const gpu::Gate embeddings{layer_embeddings_.last(rows.count).first + column * sizeof(float),
                             layer_embeddings_.columns, Gating::gelu};
  const gpu::Input& input = scratch_.inner;
  gpu::make_input(device_, rows.first, rows.count, rows.columns, 0, {}, input);
  gpu::multiply(device_, parts.matrix(Role::layer_embedding_gate), input, {rows.count}, scratch_.products[0]);
  gpu::make_input(device_, scratch_.products[0], rows.count, size, 0, embeddings, input);
  gpu::multiply(device_, parts.matrix(Role::layer_embedding_output), input, {rows.count}, scratch_.output);
  parts.add({.source = scratch_.output,
             .weights = parts.vector(Role::layer_embedding_post_norm),
             .base = rows.first,
             .scalar = parts.vector(Role::layer_scalar),
             .results = rows.first},
            rows.count);
}

void GpuLayers::compute_logits(TensorId norm, size_t rows, size_t vocabulary, float* out) {
  const ModelSpec& spec = node_.spec();
  const gpu::Input& input = parts_of(norm.layer).normed(take_residual().last(rows), norm.role);
  gpu::Matrix output = weights_.matrix(Role::output, 0);
  output.rows = vocabulary;
  for (size_t first = 0; first < rows; first += GpuScratch::logit_rows) {
    const GpuRows logits{scratch_.logits, std::min(GpuScratch::logit_rows, rows - first), vocabulary};
    gpu::multiply(device_, output, input.from_row(first, spec.width), {logits.count}, logits.first);
    if (spec.logit_divisor != 1 || spec.logit_cap > 0) {
      gpu::scale_logits(device_, {logits.first, vocabulary, spec.logit_divisor, spec.logit_cap},
                        logits.count);
    }
    device_.side_by_side([&] {
      for (size_t row = 0; row < logits.count; ++row) {
        device_.download(
            logits.last(logits.count - row).first,
            std::as_writable_bytes(std::span(out + (first + row) * spec.vocab_size, vocabulary)));
      }
    });
  }
}

}  // namespace bramble
