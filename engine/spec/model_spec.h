// What a model is, layer by layer. Families differ only by these values and by their tensors' names.
//
// Each struct lists its members in fields(), by which it travels to the workers.
#pragma once

#include <cstddef>
#include <tuple>
#include <variant>
#include <vector>

#include "engine/spec/rope.h"

namespace bramble {

struct AttentionSpec {
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  size_t rope = 0;  // in ModelSpec::ropes
  bool qkv_bias = false;
  bool qk_norm = false;
  float score_scale = 0;  // 0: the usual one, 1 / sqrt(head_size)
  // A query is also scaled by 1 + query_growth * ln(1 + floor(position / growth_period)).
  float query_growth = 0;
  size_t growth_period = 1;

  auto fields() {
    return std::tie(heads, kv_heads, head_size, rope, qkv_bias, qk_norm, score_scale, query_growth,
                    growth_period);
  }
};

// SwiGLU.
struct MlpSpec {
  size_t width = 0;

  auto fields() { return std::tie(width); }
};

// A router's softmax picks `used` of `count` MLPs for each token.
struct ExpertsSpec {
  size_t width = 0;  // of one expert
  size_t count = 0;
  size_t used = 0;
  bool normalize = true;  // the chosen experts' weights add up to 1

  auto fields() { return std::tie(width, count, used, normalize); }
};

// Two blocks. Each reads the residual through an RMSNorm, and its output is added to the residual.
struct LayerSpec {
  std::variant<AttentionSpec> mixer;  // the block that looks at other tokens
  std::variant<MlpSpec, ExpertsSpec> feed_forward;
  float output_scale = 1;  // of both blocks

  auto fields() { return std::tie(mixer, feed_forward, output_scale); }
};

struct ModelSpec {
  size_t width = 0;
  size_t vocab_size = 0;  // rows of the embedding, which may be more than the tokenizer has
  size_t trained_context = 0;
  float norm_epsilon = 1e-5F;
  float embedding_scale = 1;
  float logit_divisor = 1;
  std::vector<RopeSpec> ropes;
  std::vector<LayerSpec> layers;

  auto fields() {
    return std::tie(width, vocab_size, trained_context, norm_epsilon, embedding_scale, logit_divisor, ropes,
                    layers);
  }
};

constexpr size_t max_layers = 512;

// Throws std::invalid_argument, naming the value, unless the engine can run this model.
void validate(const ModelSpec& spec);

// Calls change(AttentionSpec&, layer index) for each layer that has attention.
template <class Change>
void for_each_attention(ModelSpec& spec, const Change& change) {
  for (size_t index = 0; index < spec.layers.size(); ++index) {
    if (auto* attention = std::get_if<AttentionSpec>(&spec.layers[index].mixer)) change(*attention, index);
  }
}

}  // namespace bramble
