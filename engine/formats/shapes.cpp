#include "engine/formats/shapes.h"

#include <algorithm>
#include <array>

#include "engine/io/model_error.h"
#include "engine/io/parsing.h"

namespace bramble {
namespace {

template <size_t ValueHeads>
void add_qwen35_keys(ModelKeys& keys) {
  keys.set_count("rope.dimension_count", 64);
  keys.set_count("ssm.conv_kernel", 4);
  keys.set_count("ssm.group_count", 16);
  keys.set_count("ssm.state_size", 128);
  keys.set_count("ssm.time_step_rank", ValueHeads);
  keys.set_count("ssm.inner_size", 128 * ValueHeads);
}

template <class Count>
void set_each_layer(ModelKeys& keys, const char* key, const Count& count_in) {
  std::vector<double> counts(keys.count("block_count"));
  for (size_t layer = 0; layer < counts.size(); ++layer) counts[layer] = count_in(layer);
  keys.set_list(key, ModelKeys::Type::count, counts);
}

void add_gemma4_keys(ModelKeys& keys) {
  keys.set_count("attention.key_length_swa", 256);
  keys.set_number("final_logit_softcapping", 30);
}

void add_gemma4_e2b_keys(ModelKeys& keys) {
  add_gemma4_keys(keys);
  keys.set_count("attention.sliding_window", 512);
  keys.set_count("attention.sliding_window_pattern", 5);
  keys.set_count("attention.shared_kv_layers", 20);
  keys.set_count("embedding_length_per_layer_input", 256);
  set_each_layer(keys, "feed_forward_length", [](size_t layer) { return layer < 15 ? 6144 : 12288; });
}

void add_gemma4_26b_keys(ModelKeys& keys) {
  add_gemma4_keys(keys);
  keys.set_count("attention.sliding_window", 1024);
  keys.set_flag("attention.value_is_key", true);
  keys.set_count("embedding_length_per_layer_input", 0);
  keys.set_count("expert_feed_forward_length", 704);
  set_each_layer(keys, "attention.head_count_kv", [](size_t layer) { return layer % 6 == 5 ? 2 : 8; });
}

void add_gpt_oss_keys(ModelKeys& keys) {
  keys.set_count("attention.sliding_window", 128);
}

constexpr auto known_shapes = std::to_array<KnownShape>({
    {"smollm-135m", "llama", 576, 1536, 30, 9, 3, 64, 49152},
    {"llama-1b", "llama", 2048, 8192, 16, 32, 8, 64, 128256},
    {"llama-3b", "llama", 3072, 8192, 28, 24, 8, 128, 128256},
    {"llama-8b", "llama", 4096, 14336, 32, 32, 8, 128, 128256},
    {"llama-70b", "llama", 8192, 28672, 80, 64, 8, 128, 128256},
    {"qwen2-1.5b", "qwen2", 1536, 8960, 28, 12, 2, 128, 151936},
    {"qwen2-32b", "qwen2", 5120, 27648, 64, 40, 8, 128, 152064},
    {"qwen3-0.6b", "qwen3", 1024, 3072, 28, 16, 8, 128, 151936},
    {"qwen3-30b-a3b", "qwen3moe", 2048, 768, 48, 32, 4, 128, 151936, 128, 8},
    {"qwen3.5-2b", "qwen35", 2048, 6144, 24, 8, 2, 256, 248320, 0, 0, add_qwen35_keys<16>},
    {"qwen3.5-9b", "qwen35", 4096, 12288, 32, 16, 4, 256, 248320, 0, 0, add_qwen35_keys<32>},
    {"qwen3.5-35b-a3b", "qwen35moe", 2048, 512, 40, 16, 2, 256, 248320, 256, 8, add_qwen35_keys<32>},
    {"gemma4-e2b", "gemma4", 1536, 6144, 35, 8, 1, 512, 262144, 0, 0, add_gemma4_e2b_keys},
    {"gemma4-26b-a4b", "gemma4", 2816, 2112, 30, 16, 8, 512, 262144, 128, 8, add_gemma4_26b_keys},
    {"gpt-oss-20b", "gpt-oss", 2880, 2880, 24, 64, 8, 64, 201088, 32, 4, add_gpt_oss_keys},
});

}  // namespace

ModelKeys keys_of_shape(std::string_view name) {
  const auto known = std::ranges::find(known_shapes, name, &KnownShape::name);
  if (known == known_shapes.end()) {
    throw ModelError(fmt::format("there is no shape {}; choose from {}", quote(name),
                                 list_names(known_shapes, &KnownShape::name)));
  }
  return keys_of_shape(*known);
}

ModelKeys keys_of_shape(const KnownShape& shape) {
  ModelKeys keys;
  keys.architecture = shape.architecture;
  keys.set_count("embedding_length", shape.width);
  keys.set_count("feed_forward_length", shape.ffn_width);
  keys.set_count("block_count", shape.layers);
  keys.set_count("attention.head_count", shape.heads);
  keys.set_count("attention.head_count_kv", shape.kv_heads);
  keys.set_count("attention.key_length", shape.head_size);
  keys.set_count("vocab_size", shape.vocab_size);
  keys.set_count("expert_count", shape.experts);
  keys.set_count("expert_used_count", shape.experts_used);
  keys.set_count("context_length", 131072);
  keys.set_number("attention.layer_norm_rms_epsilon", 1e-5);
  if (shape.add_keys != nullptr) shape.add_keys(keys);
  return keys;
}

}  // namespace bramble
