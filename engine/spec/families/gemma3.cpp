// Gemma 3: a norm on both sides of each block, and five layers with a sliding window to each full one.
#include <cmath>

#include "engine/io/parsing.h"
#include "engine/spec/families/gemma.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

constexpr size_t gemma_window_period = 6;

ModelSpec describe_gemma3(const ModelKeys& keys) {
  ModelSpec spec = usual_gemma(keys);
  for_each_attention(spec, [&](AttentionSpec& attention, size_t /*layer*/) {
    // GGUF has no key for the scale, which differs in the 27B model.
    const float by_width =
        1 / std::sqrt(static_cast<float>(spec.width) / static_cast<float>(attention.heads));
    attention.score_scale = keys.number("attention.scale", spec.layers.size() == 62 ? by_width : 0);
  });
  return spec;
}

// Ollama's files lack settings that its own runner knew.
void complete_gemma3_keys(const TensorDimensions& /*dimensions_of*/, ModelKeys& keys) {
  const std::string epsilon = "attention.layer_norm_rms_epsilon";
  if (keys.has(epsilon) && !keys.has("mm.tokens_per_image") && !keys.has("rope.local.freq_base")) return;
  keys.set_number(epsilon, keys.number(epsilon, 1e-6F));
  keys.set_number("rope.freq_base",
                  keys.number("rope.freq_base", keys.number("rope.global.freq_base", 1e6F)));
  const uint64_t layers = keys.count("block_count");
  if (layers == 26) keys.values.erase("final_logit_softcapping");  // the 1B model's states one that it lacks
  const bool is_long = layers == 34 || layers == 48 || layers == 62 || keys.count("context_length") >= 131072;
  if (!is_long || keys.has("rope.scaling.factor")) return;
  keys.set_text("rope.scaling.type", "linear");
  keys.set_number("rope.scaling.factor", 8);
}

void convert_gemma3(const CheckedJson& config, ModelKeys& keys) {
  convert_usual_gemma(config, keys);
  keys.set_number("attention.scale",
                  1 / std::sqrt(static_cast<float>(config["query_pre_attn_scalar"].number())));
}

TensorConversion convert_gemma3_tensor(const ModelSpec& /*spec*/, const TensorSpec& tensor) {
  return {.change_value = tensor.is_vector ? plus_one : nullptr};  // all its vectors are norms
}

}  // namespace

ModelSpec usual_gemma(const ModelKeys& keys) {
  ModelSpec spec = usual_frame(keys);
  spec.post_norms = true;
  spec.embedding_scale = std::sqrt(static_cast<float>(spec.width));
  spec.logit_cap = keys.number("final_logit_softcapping", 0);
  const uint64_t head_size = keys.count("attention.key_length_swa", keys.count("attention.key_length"));
  require_count(keys, "attention.value_length_swa", head_size, "a value size other than the key size");
  spec.ropes.push_back({.dimensions = keys.count("rope.dimension_count_swa", head_size),
                        .base = keys.number("rope.freq_base_swa", RopeSpec().base)});
  const uint64_t window = keys.count("attention.sliding_window", 0);
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    AttentionSpec attention = usual_attention(keys, layer);
    attention.qk_norm = true;
    if (window > 0 && has_window(keys, layer, gemma_window_period)) {
      attention.window = window;
      attention.head_size = head_size;
      attention.rope = 1;
    }
    spec.layers[layer] = {attention,
                          MlpSpec{keys.count_in_layer("feed_forward_length", layer), Gating::gelu}};
  }
  return spec;
}

void convert_usual_gemma(const CheckedJson& config, ModelKeys& keys) {
  convert_windowed_layers(config, config["sliding_window_pattern"].count(gemma_window_period), keys);
  const CheckedJson windowed = config["rope_parameters"]["sliding_attention"];
  if (windowed["rope_type"].string("default") != "default" ||
      windowed["partial_rotary_factor"].number(1) != 1) {
    refuse("scaled or partial RoPE in layers with a sliding window is not supported");
  }
  keys.set_number("rope.freq_base_swa",
                  windowed["rope_theta"].or_else(config["rope_local_base_freq"]).number(RopeSpec().base));
  if (const double cap = config["final_logit_softcapping"].number(0); cap != 0) {
    keys.set_number("final_logit_softcapping", cap);
  }
}

Family gemma3_family() {
  using enum Role;
  return {.name = "gemma3",
          .model_types = {"gemma3", "gemma3_text"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = describe_gemma3,
          .convert_config = convert_gemma3,
          .tensor_names = {{{mixer_post_norm},
                            "blk.{0}.post_attention_norm.weight",
                            "model.layers.{0}.post_attention_layernorm.weight"},
                           {{feed_forward_norm}, "", "model.layers.{0}.pre_feedforward_layernorm.weight"},
                           {{feed_forward_post_norm},
                            "blk.{0}.post_ffw_norm.weight",
                            "model.layers.{0}.post_feedforward_layernorm.weight"}},
          .key_aliases = {{"rope.local.freq_base", "rope.freq_base_swa"}},  // Ollama's
          .activation = "gelu_pytorch_tanh",
          .config_defaults = R"({"vocab_size": 262208, "num_attention_heads": 8, "num_key_value_heads": 4,
              "head_dim": 256, "max_position_embeddings": 131072, "query_pre_attn_scalar": 256,
              "sliding_window": 4096, "rope_theta": 1e6})",
          .complete_gguf_keys = complete_gemma3_keys,
          .convert_tensor = convert_gemma3_tensor};
}

}  // namespace bramble
