// A model's dimensions and the tensors they imply. Architectures differ only by these values.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace bramble {

// Which two of a head's d elements RoPE rotates together.
enum class RopePairs : uint32_t { adjacent /* 2i, 2i+1 */, halves /* i, i+d/2 */ };

struct Hyperparameters {
  size_t width = 0;
  size_t ffn_width = 0;  // of one expert, in a mixture
  size_t layers = 0;
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  size_t vocab_size = 0;  // rows of the embedding, which may be more than the tokenizer has
  size_t trained_context = 0;
  size_t experts = 0;  // 0 for a dense model
  size_t experts_used = 0;
  bool normalize_expert_weights = true;
  bool qkv_bias = false;
  bool qk_norm = false;
  float norm_epsilon = 1e-5F;
  RopePairs rope_pairs = RopePairs::adjacent;
  std::vector<float> rope_frequencies;  // [head_size / 2] radians per position, with any scaling applied
  float rope_magnitude = 1;             // multiplies sine and cosine (YaRN)
};

// Throws std::invalid_argument, naming the value, unless the engine can run these dimensions.
void validate(const Hyperparameters& hyper);

enum class Role : uint32_t {
  embedding,
  output_norm,
  output,
  attention_norm,
  query,
  key,
  value,
  query_bias,
  key_bias,
  value_bias,
  query_norm,
  key_norm,
  attention_output,
  ffn_norm,
  router,
  gate,
  up,
  down,
};

struct TensorId {
  Role role = Role::embedding;
  uint32_t layer = 0;
  uint32_t expert = 0;

  auto operator<=>(const TensorId&) const = default;
};

// A vector is one row.
struct Shape {
  size_t rows = 0;
  size_t columns = 0;

  bool operator==(const Shape&) const = default;
};

// Every tensor of the model, in the order of use.
std::vector<TensorId> tensor_ids(const Hyperparameters& hyper);
Shape shape_of(const Hyperparameters& hyper, Role role);
bool is_vector(Role role);

}  // namespace bramble
