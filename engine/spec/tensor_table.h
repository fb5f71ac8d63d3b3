// The one list of a model's tensors. Reading, slicing, the shard cache, the memory budget, the forecast and
// the GGUF writer all walk it, and none of them knows a family or a role.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/spec/model_spec.h"

namespace bramble {

// The numbers are part of the shard cache's format, so a new role goes last, just before `count`.
enum class Role : uint32_t {
  embedding,
  output_norm,
  output,
  mixer_norm,
  query,
  key,
  value,
  query_bias,
  key_bias,
  value_bias,
  query_norm,
  key_norm,
  attention_output,
  feed_forward_norm,
  router,
  gate,
  up,
  down,
  attention_output_bias,
  attention_sinks,
  delta_query,
  delta_key,
  delta_value,
  delta_gate,
  delta_alpha,
  delta_beta,
  delta_taps,
  delta_step_bias,
  delta_decay,
  delta_norm,
  delta_output,
  conv_input,
  conv_taps,
  conv_output,
  router_bias,
  choice_bias,
  gate_bias,
  up_bias,
  down_bias,
  shared_router,
  shared_gate,
  shared_up,
  shared_down,
  router_norm,
  experts_norm,
  expert_scales,
  dense_post_norm,
  experts_post_norm,
  mixer_post_norm,
  feed_forward_post_norm,
  layer_scalar,
  layer_embeddings,
  layer_embeddings_projection,
  layer_embeddings_norm,
  layer_embedding_gate,
  layer_embedding_output,
  layer_embedding_post_norm,
  position_embedding,
  type_embedding,
  embedding_norm,
  embedding_norm_bias,
  mixer_post_norm_bias,
  feed_forward_post_norm_bias,
  pooler,
  pooler_bias,
  score,
  score_bias,
  draft_embedding_norm,
  draft_state_norm,
  draft_projection,
  draft_output_norm,
  count,
};

struct TensorId {
  Role role = Role::embedding;
  uint32_t layer = 0;
  uint32_t expert = 0;  // or the part, of a matrix that has several

  auto operator<=>(const TensorId&) const = default;
};

// A vector is one row.
struct Shape {
  size_t rows = 0;
  size_t columns = 0;

  bool operator==(const Shape&) const = default;
};

// A layer's four exchanges and the model's last, by what they gather. A block's inner vector is the input of
// its last matrix.
enum class Exchange : uint8_t {
  mixer_input,
  mixer_inner,
  feed_forward_input,
  feed_forward_inner,
  head_input
};

// How the ranks divide a tensor's rows.
struct Split {
  enum class Kind : uint8_t {
    whole,    // small enough for every rank to hold it
    in_file,  // no rank holds it; the root reads the rows that a step needs
    by_rows,
    by_layers,  // a unit for each layer, which that layer's stage divides
  };

  Kind kind = Kind::whole;
  uint32_t unit = 0;  // rows that stay together
  // Each unit serves this many of what is divided, as a KV head serves query heads. A rank holds the units
  // that serve its own, so neighbours may both hold one.
  uint32_t serves = 1;
};

// Which stages of a plan hold a tensor.
enum class Holders : uint8_t { stage_of_layer, last_stage, all_stages };

// How far --quantize may round it.
enum class Precision : uint8_t { exact, eight_bits, any };

struct TensorSpec {
  TensorId id;
  Shape shape;
  Split split;
  Exchange input = Exchange::mixer_input;  // that a matrix is multiplied with
  Precision precision = Precision::any;
  bool is_vector = false;
  uint32_t rope_head_size = 0;  // if it yields heads for RoPE, so that their order depends on RopePairs
  uint32_t experts = 0;         // of its role in its layer, if it is one of them
  uint32_t experts_used = 0;
  uint32_t parts = 1;  // of its role in its layer, which a file stacks and the ranks divide one by one
  uint32_t taps = 0;   // if this vector is a convolution's weights, [channel][taps]
  bool has_own_input = false;  // it is used after `input`, but multiplied with something else
  bool is_router = false;
  Holders holders = Holders::stage_of_layer;

  bool is_held_matrix() const { return !is_vector && split.kind != Split::Kind::in_file; }
  // A token reads only some experts. For sums of work, the first ones stand for those.
  bool counts_per_token() const { return experts == 0 || id.expert < experts_used; }
};

// In the order of use, which is also that of a rank's memory and of the shard cache's format.
std::vector<TensorSpec> tensors_of(const ModelSpec& spec);
// The same with only the first expert of each layer, which is much quicker for sums over a mixture.
std::vector<TensorSpec> distinct_tensors_of(const ModelSpec& spec);

inline TensorId of_draft_head(const ModelSpec& spec, Role role) {
  return {role, static_cast<uint32_t>(spec.main_layers())};
}

// Whether it is of the kind that has most of a model's weights: a feed-forward block's first, wide matrices.
bool is_typical(const TensorSpec& tensor);
// The first of those, or the first expert. Its type stands for the model's.
TensorSpec typical_matrix(const ModelSpec& spec);

}  // namespace bramble
