// LFM2 and its mixtures: most layers have a short convolution in place of attention.
#include <cmath>

#include "engine/io/parsing.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

constexpr uint64_t gguf_sigmoid_gating = 2;

ExpertsSpec describe_lfm2_experts(const ModelKeys& keys) {
  require_count(keys, "expert_gating_func", gguf_sigmoid_gating, "a router without a sigmoid");
  ExpertsSpec experts = usual_experts(keys);
  experts.sigmoid_scores = true;
  experts.choice_bias = keys.flag("expert_choice_bias", true);
  if (const float scale = keys.number("expert_weights_scale", 0); scale != 0) experts.weight_scale = scale;
  return experts;
}

ModelSpec describe_lfm2(const ModelKeys& keys) {
  require_count(keys, "attention.sliding_window", 0, "a sliding window");
  ModelSpec spec = usual_frame(keys);
  const size_t dense = keys.architecture == "lfm2" ? max_layers : keys.count("leading_dense_block_count", 0);
  for (size_t index = 0; index < spec.layers.size(); ++index) {
    LayerSpec& layer = spec.layers[index];
    AttentionSpec attention = usual_attention(keys, index);
    attention.qk_norm = true;
    layer = {attention, MlpSpec{keys.count("feed_forward_length")}};
    if (attention.kv_heads == 0) layer.mixer = ShortConvSpec{spec.width, keys.count("shortconv.l_cache")};
    if (index >= dense) layer.feed_forward = describe_lfm2_experts(keys);
  }
  return spec;
}

void complete_lfm2_keys(const TensorDimensions& dimensions_of, ModelKeys& keys) {
  // Only the tensor tells whether there is a bias.
  const uint64_t first_mixture = keys.count("leading_dense_block_count", 0);
  keys.set_flag("expert_choice_bias",
                !dimensions_of(fmt::format("blk.{}.exp_probs_b.bias", first_mixture)).empty());
  // Ollama's older files state the width before its adjustment.
  const std::vector<uint64_t> gate = dimensions_of("blk.0.ffn_gate.weight");
  if (!gate.empty()) keys.set_count("feed_forward_length", gate.front());
}

double adjusted_width(const CheckedJson& config) {
  const double stated = config["block_ff_dim"].or_else(config["intermediate_size"]).number();
  if (!config["block_auto_adjust_ff_dim"].boolean(true)) return stated;
  const double width = std::floor(2 * stated / 3);
  const CheckedJson multiplier = config["block_ffn_dim_multiplier"];
  if (multiplier.is_null()) return width;
  const double unit = config["block_multiple_of"].number(256);
  return unit * std::ceil(std::floor(multiplier.number() * width) / unit);
}

void convert_lfm2(const CheckedJson& config, ModelKeys& keys) {
  keys.set_number("attention.layer_norm_rms_epsilon", config["norm_eps"].number(1e-5));
  keys.set_count("shortconv.l_cache", config["conv_L_cache"].count(3));
  const CheckedJson listed = config["layer_types"].is_null() ? config["full_attn_idxs"] : CheckedJson();
  std::vector<bool> is_full = full_attention_layers(config, "conv", listed.is_null() ? 1 : 0);
  for (const CheckedJson& layer : listed.items()) {
    if (layer.count() < is_full.size()) is_full[layer.count()] = true;
  }
  std::vector<double> kv_heads(is_full.size(), config["num_key_value_heads"].number(8));
  for (size_t layer = 0; layer < is_full.size(); ++layer) kv_heads[layer] *= is_full[layer] ? 1 : 0;
  keys.set_list("attention.head_count_kv", ModelKeys::Type::count, kv_heads);
  if (keys.architecture == "lfm2") {
    return keys.set_list("feed_forward_length", ModelKeys::Type::count, {adjusted_width(config)});
  }
  convert_experts(config, "moe_intermediate_size", keys);
  keys.set_count("leading_dense_block_count", config["num_dense_layers"].count(2));
  keys.set_count("expert_gating_func", gguf_sigmoid_gating);
  keys.set_flag("expert_weights_norm", config["norm_topk_prob"].boolean(true));
  keys.set_flag("expert_choice_bias", config["use_expert_bias"].boolean(true));
  keys.set_number("expert_weights_scale", config["routed_scaling_factor"].number(1));
}

std::vector<TensorName> lfm2_tensor_names() {
  using enum Role;
  constexpr auto experts = TensorName::of_experts;
  return {
      {{output_norm}, "token_embd_norm.weight", "model.embedding_norm.weight"},
      {{mixer_norm}, "", "model.layers.{0}.operator_norm.weight"},
      {{query_norm}, "", "model.layers.{0}.self_attn.q_layernorm.weight"},
      {{key_norm}, "", "model.layers.{0}.self_attn.k_layernorm.weight"},
      {{attention_output}, "", "model.layers.{0}.self_attn.out_proj.weight"},
      {{conv_input}, "blk.{0}.shortconv.in_proj.weight", "model.layers.{0}.conv.in_proj.weight"},
      {{conv_taps}, "blk.{0}.shortconv.conv.weight", "model.layers.{0}.conv.conv.weight"},
      {{conv_output}, "blk.{0}.shortconv.out_proj.weight", "model.layers.{0}.conv.out_proj.weight"},
      {{feed_forward_norm}, "", "model.layers.{0}.ffn_norm.weight"},
      {{gate}, "", "model.layers.{0}.feed_forward.w1.weight"},
      {{up}, "", "model.layers.{0}.feed_forward.w3.weight"},
      {{down}, "", "model.layers.{0}.feed_forward.w2.weight"},
      {{router}, "", "model.layers.{0}.feed_forward.gate.weight"},
      {{choice_bias}, "blk.{0}.exp_probs_b.bias", "model.layers.{0}.feed_forward.expert_bias"},
      {{gate}, "", "model.layers.{0}.feed_forward.experts.{1}.w1.weight", experts},
      {{up}, "", "model.layers.{0}.feed_forward.experts.{1}.w3.weight", experts},
      {{down}, "", "model.layers.{0}.feed_forward.experts.{1}.w2.weight", experts},
      // As transformers 5 can save them.
      {{gate, up}, "", "model.layers.{0}.feed_forward.experts.gate_up_proj", experts},
      {{down}, "", "model.layers.{0}.feed_forward.experts.down_proj", experts},
  };
}

}  // namespace

Family lfm2_family() {
  return {.name = "lfm2",
          .model_types = {"lfm2"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = describe_lfm2,
          .convert_config = convert_lfm2,
          .tensor_names = lfm2_tensor_names(),
          .config_defaults = R"({"rope_theta": 1e6, "block_ffn_dim_multiplier": 1})",
          .complete_gguf_keys = complete_lfm2_keys};
}

Family lfm2moe_family() {
  Family family = lfm2_family();
  family.name = "lfm2moe";
  family.model_types = {"lfm2_moe"};
  return family;
}

}  // namespace bramble
