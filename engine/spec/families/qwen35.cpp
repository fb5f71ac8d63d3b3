// Qwen3.5 and its mixtures: three gated delta nets to each layer of gated attention.
#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/kernels/portable_math.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

DeltaNetSpec describe_delta_net(const ModelKeys& keys) {
  require_count(keys, "ssm.v_head_reordered", 1, "transformers' order of value heads");
  const uint64_t value_heads = keys.count("ssm.time_step_rank");
  return {.key_heads = keys.count("ssm.group_count"),
          .value_heads = value_heads,
          .key_size = keys.count("ssm.state_size"),
          .value_size = keys.count("ssm.inner_size") / std::max<uint64_t>(value_heads, 1),
          .taps = keys.count("ssm.conv_kernel")};
}

bool is_delta_net(const ModelKeys& keys, size_t layer) {
  if (keys.has("attention.recurrent_layers")) {
    return keys.count_in_layer("attention.recurrent_layers", layer) != 0;
  }
  if (keys.count_in_layer("attention.head_count_kv", layer) == 0) return true;  // Ollama's way
  if (keys.is_list("attention.head_count_kv") && !keys.has("full_attention_interval")) return false;
  return (layer + 1) % std::max<uint64_t>(keys.count("full_attention_interval", 4), 1) != 0;
}

ModelSpec describe_qwen35(const ModelKeys& keys) {
  ModelSpec spec = usual_frame(keys);
  keys.pass_on("rope.dimension_sections");  // for text, all sections have the same position
  for (size_t index = 0; index < spec.layers.size(); ++index) {
    LayerSpec& layer = spec.layers[index];
    AttentionSpec attention = usual_attention(keys, index);
    attention.qk_norm = attention.output_gate = true;
    layer.mixer = attention;
    if (is_delta_net(keys, index)) layer.mixer = describe_delta_net(keys);
    if (keys.architecture == "qwen35") {
      layer.feed_forward = MlpSpec{keys.count("feed_forward_length")};
    } else {
      ExpertsSpec experts = usual_experts(keys);
      experts.shared_width =
          keys.count("expert_shared_feed_forward_length", keys.count("feed_forward_length"));
      layer.feed_forward = experts;
    }
  }
  return spec;
}

// The count of blocks includes those that predict further tokens, which are found by their tensors.
void complete_qwen35_keys(const TensorDimensions& /*dimensions_of*/, ModelKeys& keys) {
  const uint64_t all = keys.count("block_count");
  const uint64_t layers = all - std::min(all, keys.count("nextn_predict_layers", 0));
  keys.values.erase("nextn_predict_layers");
  keys.set_count("block_count", layers);
  for (const char* key : {"attention.head_count_kv", "attention.recurrent_layers"}) {
    if (keys.is_list(key) && keys.values[key].numbers.size() == all) keys.values[key].numbers.resize(layers);
  }
}

void convert_qwen35(const CheckedJson& config, ModelKeys& keys) {
  if (!config["attn_output_gate"].boolean(true)) {
    refuse("attention without attn_output_gate is not supported");
  }
  const uint64_t value_heads = config["linear_num_value_heads"].count();
  keys.set_count("ssm.conv_kernel", config["linear_conv_kernel_dim"].count());
  keys.set_count("ssm.state_size", config["linear_key_head_dim"].count());
  keys.set_count("ssm.group_count", config["linear_num_key_heads"].count());
  keys.set_count("ssm.time_step_rank", value_heads);
  keys.set_count("ssm.inner_size", value_heads * config["linear_value_head_dim"].count());
  std::vector<double> recurrent;
  const uint64_t period = config["full_attention_interval"].count(4);
  for (const bool is_full : full_attention_layers(config, "linear_attention", period)) {
    recurrent.push_back(is_full ? 0 : 1);
  }
  keys.set_list("attention.recurrent_layers", ModelKeys::Type::flag, recurrent);
  keys.set_count("full_attention_interval", period);
  keys.pass_on("full_attention_interval");
  std::vector<double> sections;
  for (const CheckedJson& size : rope_setting(config, "mrope_section").items()) {
    sections.push_back(size.number());
  }
  sections.resize(4);
  keys.set_list("rope.dimension_sections", ModelKeys::Type::count, sections);
  if (keys.architecture == "qwen35") return;
  convert_experts(config, "moe_intermediate_size", keys);
  keys.set_count("expert_shared_feed_forward_length", config["shared_expert_intermediate_size"].count());
}

// transformers has a key head's value heads side by side. Here they start at `first`, and each is `size`
// long.
std::function<size_t(size_t)> value_head_source(const DeltaNetSpec& net, size_t first, size_t size) {
  if (net.value_heads == net.key_heads) return {};
  return [=](size_t index) {
    if (index < first) return index;
    const size_t head = (index - first) / size;
    const size_t source = head % net.key_heads * (net.value_heads / net.key_heads) + head / net.key_heads;
    return first + source * size + (index - first) % size;
  };
}

float decay_from_log(float logarithm) {
  return -static_cast<float>(portable_exp(logarithm));
}

TensorConversion convert_qwen35_tensor(const ModelSpec& spec, const TensorSpec& tensor) {
  using enum Role;
  const Role role = tensor.id.role;
  for (const Role norm : {mixer_norm, feed_forward_norm, query_norm, key_norm, output_norm,
                          draft_embedding_norm, draft_state_norm, draft_output_norm}) {
    if (role == norm) return {.change_value = plus_one};
  }
  const auto* net = std::get_if<DeltaNetSpec>(&spec.layers[tensor.id.layer].mixer);
  if (net == nullptr) return {};
  const size_t before_values = 2 * net->key_heads * net->key_size;
  switch (role) {
    case delta_value:
      return {value_head_source(*net, before_values, net->value_size)};
    case delta_taps:
      return {value_head_source(*net, before_values * net->taps, net->value_size * net->taps)};
    case delta_gate:
      return {value_head_source(*net, 0, net->value_size)};
    case delta_alpha:
    case delta_beta:
    case delta_step_bias:
      return {value_head_source(*net, 0, 1)};
    case delta_decay:
      return {.source_row = value_head_source(*net, 0, 1), .change_value = decay_from_log};
    case delta_output:
      return {.source_column = value_head_source(*net, 0, net->value_size)};
    default:
      return {};
  }
}

std::vector<TensorName> qwen35_tensor_names() {
  using enum Role;
  return {
      {{feed_forward_norm}, "blk.{0}.post_attention_norm.weight", ""},
      {{delta_query, delta_key, delta_value},
       "blk.{0}.attn_qkv.weight",
       "model.layers.{0}.linear_attn.in_proj_qkv.weight"},
      {{delta_gate}, "blk.{0}.attn_gate.weight", "model.layers.{0}.linear_attn.in_proj_z.weight"},
      {{delta_alpha}, "blk.{0}.ssm_alpha.weight", "model.layers.{0}.linear_attn.in_proj_a.weight"},
      {{delta_beta}, "blk.{0}.ssm_beta.weight", "model.layers.{0}.linear_attn.in_proj_b.weight"},
      {{delta_taps}, "blk.{0}.ssm_conv1d.weight", "model.layers.{0}.linear_attn.conv1d.weight"},
      {{delta_step_bias}, "blk.{0}.ssm_dt.bias", "model.layers.{0}.linear_attn.dt_bias"},
      {{delta_step_bias}, "blk.{0}.ssm_dt", ""},  // Ollama's
      {{delta_decay}, "blk.{0}.ssm_a", "model.layers.{0}.linear_attn.A_log"},
      {{delta_norm}, "blk.{0}.ssm_norm.weight", "model.layers.{0}.linear_attn.norm.weight"},
      {{delta_output}, "blk.{0}.ssm_out.weight", "model.layers.{0}.linear_attn.out_proj.weight"},
      {{shared_router},
       "blk.{0}.ffn_gate_inp_shexp.weight",
       "model.layers.{0}.mlp.shared_expert_gate.weight"},
      {{shared_gate}, "blk.{0}.ffn_gate_shexp.weight", "model.layers.{0}.mlp.shared_expert.gate_proj.weight"},
      {{shared_up}, "blk.{0}.ffn_up_shexp.weight", "model.layers.{0}.mlp.shared_expert.up_proj.weight"},
      {{shared_down}, "blk.{0}.ffn_down_shexp.weight", "model.layers.{0}.mlp.shared_expert.down_proj.weight"},
  };
}

}  // namespace

Family qwen35_family() {
  return {
      .name = "qwen35",
      .model_types = {"qwen3_5", "qwen3_5_text"},
      .gguf_rope_pairs = RopePairs::halves,
      .describe = describe_qwen35,
      .convert_config = convert_qwen35,
      .tensor_names = qwen35_tensor_names(),
      .has_partial_rope = true,
      .may_have_draft_head = true,
      .config_defaults = R"({"head_dim": 256, "partial_rotary_factor": 0.25, "mrope_section": [11, 11, 10]})",
      .complete_gguf_keys = complete_qwen35_keys,
      .convert_tensor = convert_qwen35_tensor};
}

Family qwen35moe_family() {
  Family family = qwen35_family();
  family.name = "qwen35moe";
  family.model_types = {"qwen3_5_moe", "qwen3_5_moe_text"};
  family.key_aliases = {{"norm_top_k_prob", "expert_weights_norm"}};  // Ollama's
  return family;
}

}  // namespace bramble
