#include "engine/spec/model_spec.h"

#include <algorithm>
#include <string_view>

#include "engine/io/parsing.h"
#include "engine/kernels/kernel_set.h"
#include "engine/kernels/portable_math.h"

namespace bramble {
namespace {

constexpr size_t max_ropes = 4;

void require_range(std::string_view name, size_t value, size_t most, size_t multiple = 1) {
  if (value == 0 || value > most) refuse("the {} is {}; it must be from 1 to {}", name, value, most);
  if (value % multiple != 0) refuse("the {} is {}; it must be a multiple of {}", name, value, multiple);
}

void require_scale(std::string_view name, float value) {
  if (!(value > 0 && value < 1e9F)) refuse("the {} is {}; it must be a positive number", name, value);
}

void validate_block(const AttentionSpec& block, const ModelSpec& spec) {
  require_range("number of KV heads", block.kv_heads, 512);
  require_range("number of heads", block.heads, 512, block.kv_heads);
  require_range("head size", block.head_size, max_head_size, 2);
  if (block.rope >= spec.ropes.size() || spec.ropes[block.rope].dimensions > block.head_size) {
    refuse("RoPE turns more than the {} dimensions of a head", block.head_size);
  }
  const RopeSpec& rope = spec.ropes[block.rope];
  if (rope.pairs == RopePairs::adjacent && rope.dimensions % block.head_size != 0) {
    refuse("partial rotary embedding is not supported with adjacent pairs");
  }
  if (block.score_scale != 0) require_scale("attention scale", block.score_scale);
  if (block.query_growth != 0) require_scale("attention temperature scale", block.query_growth);
  require_range("original context", block.growth_period, size_t{1} << 31);
  if (block.window != 0) require_range("sliding window", block.window, size_t{1} << 21);
  if (block.kv_type > KvType::q8) refuse("the type of the KV cache is unknown");
  if (block.output_gate) require_range("size of a gated head", block.head_size, max_head_size, 32);
}

void validate_block(const DeltaNetSpec& block, const ModelSpec& /*spec*/) {
  require_range("number of key heads in the delta net", block.key_heads, 512);
  require_range("number of value heads in the delta net", block.value_heads, 512, block.key_heads);
  require_range("key size in the delta net", block.key_size, max_head_size, 32);
  require_range("value size in the delta net", block.value_size, max_head_size, 32);
  require_range("length of the convolution", block.taps, max_taps);
}

void validate_block(const ShortConvSpec& block, const ModelSpec& /*spec*/) {
  require_range("number of channels", block.channels, 1 << 16, 32);
  require_range("length of the convolution", block.taps, max_taps);
}

void validate_block(const MlpSpec& block, const ModelSpec& /*spec*/) {
  require_range("feed-forward width", block.width, 1 << 18, 32);
  if (block.gating > Gating::sigmoid) refuse("the activation is unknown");
}

void validate_block(const ExpertsSpec& block, const ModelSpec& spec) {
  validate_block(MlpSpec{block.width, block.gating}, spec);
  require_range("number of experts", block.count, max_experts);
  require_range("number of experts used", block.used, std::min<size_t>(block.count, 64));
  require_scale("scale of the experts' weights", block.weight_scale);
  if (block.shared_width != 0) validate_block(MlpSpec{block.shared_width}, spec);
}

void validate_block(const BranchesSpec& block, const ModelSpec& spec) {
  validate_block(block.dense, spec);
  validate_block(block.experts, spec);
  if (!spec.post_norms || block.experts.shared_width != 0) {
    refuse("an MLP beside experts needs post-norms, and no shared expert");
  }
}

// Ranks then hold the same heads of both layers, so nothing travels.
void validate_borrowing(const ModelSpec& spec, size_t layer) {
  const auto* own = std::get_if<AttentionSpec>(&spec.layers[layer].mixer);
  if (own == nullptr || !own->borrows_kv) return;
  const auto* owner =
      own->kv_layer < layer ? std::get_if<AttentionSpec>(&spec.layers[own->kv_layer].mixer) : nullptr;
  const auto sizes = [](const AttentionSpec& one) {
    return std::tie(one.heads, one.kv_heads, one.head_size, one.window);
  };
  if (owner == nullptr || owner->borrows_kv || sizes(*owner) != sizes(*own)) {
    refuse("layer {} shares keys and values, but no earlier layer of its kind has them", layer);
  }
}

void validate_pooling(const ModelSpec& spec) {
  if (spec.encoder) {
    require_range("number of token types", spec.encoder->token_types, 256);
    require_range("context length of an encoder", spec.trained_context, 1 << 16);
    require_range("first position", spec.encoder->position_offset + 1, 1 << 16);
  } else if (spec.pooling.method == Pooling::rank) {
    refuse("a reranker that is a decoder, such as Qwen3-Reranker, is not supported; use a cross-encoder");
  }
  if (spec.pooling.method == Pooling::none) return;
  require_range("maximum length of a passage", spec.pooling.max_tokens, spec.trained_context);
}

bool suits_draft_head(const LayerSpec& layer) {
  const auto* attention = std::get_if<AttentionSpec>(&layer.mixer);
  return attention != nullptr && attention->window == 0 && !attention->borrows_kv;
}

}  // namespace

// The upper limits are far above any published model; they keep products of dimensions from overflowing.
void validate(const ModelSpec& spec) {
  require_range("width", spec.width, 1 << 16, 32);
  require_range("number of layers", spec.layers.size(), max_layers);
  require_range("vocabulary size", spec.vocab_size, 1 << 22);
  require_range("context length", spec.trained_context, size_t{1} << 31);
  if (!(spec.norm_epsilon > 0 && spec.norm_epsilon < 1)) {
    refuse("the norm epsilon is {}; it must be between 0 and 1", spec.norm_epsilon);
  }
  require_scale("embedding scale", spec.embedding_scale);
  require_scale("logit scale", spec.logit_divisor);
  if (spec.logit_cap != 0) require_scale("logit cap", spec.logit_cap);
  if (spec.layer_embedding_width != 0) {
    require_range("width of a layer's embedding", spec.layer_embedding_width, 4096, 32);
  }
  if (!spec.post_norms && (spec.layer_scalars || spec.layer_embedding_width != 0)) {
    refuse("a layer's own scale and embedding need post-norms");
  }
  if (spec.has_draft_head &&
      (spec.layers.size() < 2 || spec.post_norms || !suits_draft_head(spec.layers.back()))) {
    refuse("a draft head needs a layer of full attention of its own, without post-norms");
  }
  const auto validate_any = [&](const auto& block) { validate_block(block, spec); };
  for (const LayerSpec& layer : spec.layers) {
    std::visit(validate_any, layer.mixer);
    std::visit(validate_any, layer.feed_forward);
    require_scale("residual scale", layer.output_scale);
  }
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) validate_borrowing(spec, layer);
  require_range("number of RoPE settings", spec.ropes.size(), max_ropes);
  for (const RopeSpec& rope : spec.ropes) validate(rope);
  validate_pooling(spec);
}

float query_scale(const AttentionSpec& spec, size_t position) {
  const float scale =
      spec.score_scale > 0 ? spec.score_scale : 1 / std::sqrt(static_cast<float>(spec.head_size));
  if (spec.query_growth == 0) return scale;
  const size_t periods = position / spec.growth_period;
  return scale * static_cast<float>(1 + spec.query_growth * portable_log(static_cast<double>(1 + periods)));
}

void drop_draft_head(ModelSpec& spec) {
  spec.layers.resize(spec.main_layers());
  spec.has_draft_head = false;
}

size_t layers_up_to_last_state(const ModelSpec& spec) {
  const auto borrows = [&](size_t layer) {
    const auto* attention = std::get_if<AttentionSpec>(&spec.layers[layer].mixer);
    return attention != nullptr && attention->borrows_kv;
  };
  size_t count = spec.main_layers();
  while (count > 0 && borrows(count - 1)) --count;
  return count;
}

}  // namespace bramble
