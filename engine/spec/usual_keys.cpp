#include "engine/spec/usual_keys.h"

#include <algorithm>

#include "engine/io/parsing.h"

namespace bramble {
namespace {

void read_rope_scaling(const ModelKeys& keys, RopeSpec& rope) {
  const std::string type = keys.text("rope.scaling.type", "linear");
  if (type != "none" && type != "linear" && type != "yarn") {
    refuse("the RoPE scaling {} is not supported; supported: none, linear, yarn", quote(type));
  }
  const float factor = keys.number("rope.scaling.factor", keys.number("rope.scale_linear", 0));
  if (type == "none" || factor == 0) return;
  rope.factor = factor;
  rope.scaling = type == "linear" ? RopeScaling::linear : RopeScaling::yarn;
  rope.beta_fast = keys.number("rope.scaling.yarn_beta_fast", rope.beta_fast);
  rope.beta_slow = keys.number("rope.scaling.yarn_beta_slow", rope.beta_slow);
  rope.truncate = keys.flag("rope.scaling.yarn_truncate", true);
}

RopeSpec usual_rope(const ModelKeys& keys) {
  RopeSpec rope{.dimensions = keys.count("rope.dimension_count"),
                .base = keys.number("rope.freq_base"),
                .long_divisors = keys.table(ModelKeys::long_rope_divisors)};
  const bool is_longrope = !rope.long_divisors.empty();
  rope.divisors = keys.table(is_longrope ? ModelKeys::short_rope_divisors : ModelKeys::rope_divisors);
  if (is_longrope && rope.divisors.empty()) {
    refuse("the tensor '{}' is missing", ModelKeys::short_rope_divisors);
  }
  rope.original_context = keys.count("rope.scaling.original_context_length", keys.count("context_length"));
  read_rope_scaling(keys, rope);
  // Like llama.cpp, this ignores scaling.yarn_attn_factor: converters put values of different meanings there.
  if (is_longrope || rope.scaling == RopeScaling::yarn) {
    rope.attention_factor = keys.number("rope.scaling.attn_factor", 1);
  }
  return rope;
}

ModelSpec uniform_model(const ModelKeys& keys, const decltype(LayerSpec::feed_forward)& feed_forward) {
  ModelSpec spec = usual_frame(keys);
  keys.count("attention.head_count_kv");  // refuses a list whose values differ
  for (LayerSpec& layer : spec.layers) layer = {usual_attention(keys, 0), feed_forward};
  // Within its sliding window, a model attends as one without a window does.
  if (const uint64_t window = keys.count("attention.sliding_window", 0); window > 0) {
    spec.trained_context = std::min<size_t>(spec.trained_context, window);
  }
  return spec;
}

}  // namespace

void require_count(const ModelKeys& keys, const char* key, uint64_t expected, std::string_view feature) {
  const uint64_t found = keys.count(key, expected);
  if (found == expected) return;
  refuse("{} is not supported: expected {} for {}.{}, found {}", feature, expected, keys.architecture, key,
         found);
}

void spell_out_defaults(ModelKeys& keys) {
  const auto fill = [&](const char* key, uint64_t value) {
    if (!keys.has(key)) keys.set_count(key, value);
  };
  const uint64_t width = keys.count("embedding_length");
  const uint64_t heads = keys.count("attention.head_count");
  fill("attention.head_count_kv", heads);
  fill("attention.key_length", width / std::max<uint64_t>(heads, 1));
  fill("attention.value_length", keys.count("attention.key_length"));
  fill("rope.dimension_count", keys.count("attention.key_length"));
  if (!keys.has("rope.freq_base")) keys.set_number("rope.freq_base", RopeSpec().base);
  // Ollama's converter passes on transformers' "default", or nothing.
  if (const std::string type = keys.text("rope.scaling.type", "none"); type == "default" || type.empty()) {
    keys.set_text("rope.scaling.type", "none");
  }
  if (keys.count("expert_count", 0) == 0) return;
  if (!keys.has("expert_feed_forward_length")) {
    keys.set_count("expert_feed_forward_length", keys.count("feed_forward_length"));
  }
  fill("feed_forward_length", keys.count("expert_feed_forward_length"));
  keys.pass_on("feed_forward_length");
  keys.set_flag("expert_weights_norm", keys.flag("expert_weights_norm", true));
}

ModelSpec usual_dense_model(const ModelKeys& keys) {
  if (keys.count("expert_count", 0) > 0) {
    refuse("experts in the architecture '{}', as in Mixtral, are not supported", keys.architecture);
  }
  return uniform_model(keys, MlpSpec{keys.count("feed_forward_length")});
}

ModelSpec usual_mixture(const ModelKeys& keys) {
  return uniform_model(keys, usual_experts(keys));
}

ModelSpec usual_frame(const ModelKeys& keys) {
  require_count(keys, "attention.value_length", keys.count("attention.key_length"),
                "a value size other than the key size");
  require_count(keys, "attention.causal", 1, "attention to later tokens");
  const uint64_t layers = keys.count("block_count");
  if (layers > max_layers) refuse("the number of layers is {}; it must be from 1 to {}", layers, max_layers);
  return {.width = keys.count("embedding_length"),
          .vocab_size = keys.count("vocab_size"),
          .trained_context = keys.count("context_length"),
          .norm_epsilon = keys.number("attention.layer_norm_rms_epsilon"),
          .ropes = {usual_rope(keys)},
          .layers = std::vector<LayerSpec>(layers)};
}

AttentionSpec usual_attention(const ModelKeys& keys, size_t layer) {
  return {.heads = keys.count("attention.head_count"),
          .kv_heads = keys.count_in_layer("attention.head_count_kv", layer),
          .head_size = keys.count("attention.key_length")};
}

ExpertsSpec usual_experts(const ModelKeys& keys) {
  if (keys.count("expert_group_count", 0) > 1) {
    refuse("choosing experts by groups (expert_group_count) is not supported");
  }
  const uint64_t count = keys.count("expert_count");
  return {.width = keys.count("expert_feed_forward_length"),
          .count = count,
          .used = keys.count("expert_used_count"),
          .normalize = keys.flag("expert_weights_norm", true)};
}

PoolingSpec usual_pooling(const ModelKeys& keys, const ModelSpec& spec) {
  const uint64_t type = keys.count(ModelKeys::pooling_type, 0);
  if (type > static_cast<uint64_t>(Pooling::rank)) {
    refuse("the pooling type {} is not supported; supported: 1 (mean), 2 (CLS), 3 (last), 4 (rank)", type);
  }
  if (type == 0 && !spec.encoder) return {};
  const uint64_t most = keys.count(ModelKeys::pooling_max_tokens, spec.trained_context);
  return {.method = type == 0 ? Pooling::mean : static_cast<Pooling>(type),
          .max_tokens = std::min<size_t>(most, spec.trained_context),
          .lowers_case = keys.flag(ModelKeys::pooling_lowers_case, false),
          .normalize = keys.flag(ModelKeys::pooling_normalize, true),
          .sigmoid = keys.flag(ModelKeys::pooling_sigmoid, true)};
}

bool has_window(const ModelKeys& keys, size_t layer, size_t period) {
  const std::string key = "attention.sliding_window_pattern";
  if (keys.is_list(key)) return keys.count_in_layer(key, layer) != 0;
  const uint64_t stated = keys.count(key, period);
  return stated == 0 || (layer + 1) % stated != 0;
}

}  // namespace bramble
