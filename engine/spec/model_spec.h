// What a model is, layer by layer. Families differ only by these values and by their tensors' names.
//
// Each struct lists its members in fields(), by which it travels to the workers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "engine/kernels/gating.h"
#include "engine/kernels/kv_head.h"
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
  size_t window = 0;  // a token sees this many positions, its own included; 0: all
  bool output_bias = false;
  bool sinks = false;         // each head's softmax has one more score, which is learned and has no value
  bool output_gate = false;   // a head's query is followed by a sigmoid gate for its output
  bool value_norm = false;    // an RMSNorm without weights
  bool value_is_key = false;  // as it is before its norm and RoPE
  bool skips_first = false;   // position 0 is never attended to
  bool borrows_kv = false;    // it has no keys and values of its own, and reads those of kv_layer
  size_t kv_layer = 0;
  KvType kv_type = KvType::f16;  // the user's choice, and not the file's

  auto fields() {
    return std::tie(heads, kv_heads, head_size, rope, qkv_bias, qk_norm, score_scale, query_growth,
                    growth_period, window, output_bias, sinks, output_gate, value_norm, value_is_key,
                    skips_first, borrows_kv, kv_layer, kv_type);
  }
};

// A gated delta net: each value head remembers in a matrix of [key_size][value_size], however long the text.
// Value head v uses key head v % key_heads.
struct DeltaNetSpec {
  size_t key_heads = 0;
  size_t value_heads = 0;
  size_t key_size = 0;
  size_t value_size = 0;
  size_t taps = 0;  // of the convolution over queries, keys and values

  auto fields() { return std::tie(key_heads, value_heads, key_size, value_size, taps); }
};

// C * convolution(B * x), each channel on its own, where B, C and x are projections of the input.
struct ShortConvSpec {
  size_t channels = 0;
  size_t taps = 0;

  auto fields() { return std::tie(channels, taps); }
};

struct MlpSpec {
  size_t width = 0;
  Gating gating = Gating::silu;

  auto fields() { return std::tie(width, gating); }
};

// A router picks `used` of `count` MLPs for each token.
struct ExpertsSpec {
  size_t width = 0;  // of one expert
  size_t count = 0;
  size_t used = 0;
  bool normalize = true;  // the chosen experts' weights add up to 1
  Gating gating = Gating::silu;
  bool sigmoid_scores = false;  // in place of a softmax
  bool choice_bias = false;     // added to the scores for choosing, but not for weighting
  float weight_scale = 1;
  bool biases = false;      // on the router and on every matrix of the experts
  size_t shared_width = 0;  // of one more expert, which every token uses through a sigmoid gate; or 0

  auto fields() {
    return std::tie(width, count, used, normalize, gating, sigmoid_scores, choice_bias, weight_scale, biases,
                    shared_width);
  }
};

// An MLP beside experts. Each branch has a norm before and after it, the router has its own before it, and
// each expert has a scale.
struct BranchesSpec {
  MlpSpec dense;
  ExpertsSpec experts;

  auto fields() { return std::tie(dense, experts); }
};

// Two blocks. Each reads the residual through an RMSNorm, and its output is added to the residual.
struct LayerSpec {
  std::variant<AttentionSpec, DeltaNetSpec, ShortConvSpec> mixer;  // the block that looks at other tokens
  std::variant<MlpSpec, ExpertsSpec, BranchesSpec> feed_forward;
  float output_scale = 1;  // of both blocks

  auto fields() { return std::tie(mixer, feed_forward, output_scale); }
};

// A BERT-style model. Its attention sees the whole passage, and a LayerNorm follows each addition to the
// residual, in place of the RMSNorm before each block.
struct EncoderSpec {
  size_t token_types = 0;         // embeddings, of which each text of a pair may have its own
  bool learned_positions = true;  // an embedding for each position, in place of RoPE
  size_t position_offset = 0;     // rows that transformers keeps before that of position 0
  bool gated_mlp = false;         // otherwise the MLP is GELU between two matrices with biases
};

// Numbered as in GGUF. With `rank`, a head turns the first token's state into a score.
enum class Pooling : uint32_t { none, mean, cls, last, rank };

// How a passage becomes one vector or score.
struct PoolingSpec {
  Pooling method = Pooling::none;  // as in a model that writes text
  size_t max_tokens = 0;           // of a passage
  bool lowers_case = false;        // of a text, before the tokenizer sees it
  bool normalize = true;
  bool sigmoid = true;  // on a score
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
  float logit_cap = 0;               // logits become cap * tanh(logit / cap); 0: no cap
  bool post_norms = false;           // a block's output has an RMSNorm too. The next two need this.
  bool layer_scalars = false;        // a layer ends by scaling the residual
  size_t layer_embedding_width = 0;  // of a token's further embedding for each layer; or 0
  // The last of `layers` then does not belong to the model proper, but guesses the token after the next.
  bool has_draft_head = false;
  // Only the root needs these two, so they do not travel.
  std::optional<EncoderSpec> encoder;
  PoolingSpec pooling;

  size_t main_layers() const { return layers.size() - (has_draft_head ? 1 : 0); }
  // Of all that is looked up for a token.
  size_t embedding_columns() const { return width + layers.size() * layer_embedding_width; }

  auto fields() {
    return std::tie(width, vocab_size, trained_context, norm_epsilon, embedding_scale, logit_divisor, ropes,
                    layers, logit_cap, post_norms, layer_scalars, layer_embedding_width, has_draft_head);
  }
};

constexpr size_t max_experts = 1024;
constexpr size_t max_taps = 16;
constexpr size_t max_layers = 512;

// Throws std::invalid_argument, naming the value, unless the engine can run this model.
void validate(const ModelSpec& spec);

// What a query at this position is multiplied by.
float query_scale(const AttentionSpec& spec, size_t position);

void drop_draft_head(ModelSpec& spec);

// The later layers remember nothing, so a token that needs no output skips them.
size_t layers_up_to_last_state(const ModelSpec& spec);

// Calls change(AttentionSpec&, layer index) for each layer that has attention.
template <class Change>
void for_each_attention(ModelSpec& spec, const Change& change) {
  for (size_t index = 0; index < spec.layers.size(); ++index) {
    if (auto* attention = std::get_if<AttentionSpec>(&spec.layers[index].mixer)) change(*attention, index);
  }
}

}  // namespace bramble
