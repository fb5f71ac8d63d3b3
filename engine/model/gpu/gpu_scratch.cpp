#include "engine/model/gpu/gpu_scratch.h"

#include <algorithm>

#include "engine/model/plan.h"

namespace bramble {
namespace {

// At a depth of 32,768, this lets 16 tokens of an 8B model attend at once.
constexpr size_t usual_segment_bytes = 32 << 20;

// The most that any layer has of each, for a token.
struct LayerSizes {
  explicit LayerSizes(const ModelConfig& config)
      : context(config.context > 0 ? config.context : largest_default_context),
        columns(std::max(config.spec.width, config.spec.layer_embedding_width)),
        width(config.spec.width) {
    const auto take = [&](const auto& block) { add(block); };
    for (const LayerSpec& layer : config.spec.layers) {
      if (const auto* attention = std::get_if<AttentionSpec>(&layer.mixer)) add(*attention);
      std::visit(take, layer.feed_forward);
    }
  }

  void add(const AttentionSpec& block) {
    heads = std::max(heads, block.heads);
    head_columns = std::max(head_columns, block.heads * block.head_size);
    columns = std::max(columns, head_columns * (block.output_gate ? 2 : 1));
    segment_bytes =
        std::max(segment_bytes, gpu::attention_bytes_per_token(block.heads, block.head_size, context));
  }
  void add(const MlpSpec& block) { columns = std::max(columns, block.width); }
  void add(const ExpertsSpec& block) {
    columns = std::max({columns, block.used * std::max(block.width, width), block.shared_width});
    experts = std::max(experts, block.count);
    used = std::max(used, block.used);
  }
  void add(const BranchesSpec& block) {
    add(block.dense);
    add(block.experts);
  }

  size_t context, columns, width;
  size_t heads = 0, head_columns = 0, segment_bytes = 0, experts = 0, used = 0;
};

}  // namespace

GpuScratch::GpuScratch(const ModelConfig& config, gpu::Carver& memory) {
  const ModelSpec& spec = config.spec;
  const size_t batch = config.batch_size;
  const LayerSizes most(config);
  const auto per_token = [&](size_t count) { return memory.take(batch * count * sizeof(float)); };
  for (gpu::Address* rows : {&residual, &output, &side_output}) *rows = per_token(spec.width);
  for (gpu::Address* numbers : {&output_rms, &query_scales, &shared_logits}) *numbers = per_token(1);
  normed = gpu::Input::carve(memory, batch * spec.width);
  normed.inverse_rms = per_token(1);
  inner = gpu::Input::carve(memory, batch * most.columns);
  for (size_t i = 0; i < products.size(); ++i) {
    products[i] = per_token(most.columns);
    head_rms[i] = per_token(most.heads);
  }
  rotated_queries = per_token(most.head_columns);
  for (const RopeSpec& rope : spec.ropes) {
    cosines.push_back(per_token(rope.dimensions / 2));
    sines.push_back(per_token(rope.dimensions / 2));
  }
  segment_bytes = std::max(most.segment_bytes, std::min(batch * most.segment_bytes, usual_segment_bytes));
  segments = memory.take(segment_bytes);
  router_logits = per_token(most.experts);
  choices = per_token(most.used);
  choice_weights = per_token(most.used);
  tiles = memory.take(gpu::tile_bytes(batch * most.used, most.experts));
  layer_embeddings = per_token(spec.layers.size() * spec.layer_embedding_width);
  logits = memory.take(std::min(batch, logit_rows) * spec.vocab_size * sizeof(float));
}

size_t GpuScratch::bytes_needed(const ModelConfig& config) {
  gpu::Carver memory;
  const GpuScratch parts(config, memory);
  return memory.next;
}

}  // namespace bramble
