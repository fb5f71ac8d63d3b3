// Gemma 4: Gemma 3 with wider heads in its full layers. The small models add an embedding for each layer, and
// their later layers share keys and values. The mixture has experts beside its MLPs.
#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/spec/families/gemma.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

ModelSpec describe_gemma4(const ModelKeys& keys) {
  ModelSpec spec = usual_gemma(keys);
  spec.layer_scalars = keys.flag("layer_scalars", true);
  spec.layer_embedding_width = keys.count("embedding_length_per_layer_input");
  const size_t owners =
      spec.layers.size() - std::min(spec.layers.size(), keys.count("attention.shared_kv_layers", 0));
  size_t last_owner[2] = {max_layers, max_layers};  // of the full layers, and of those with a window
  for_each_attention(spec, [&](AttentionSpec& attention, size_t layer) {
    attention.score_scale = 1;
    attention.value_norm = true;
    attention.value_is_key = attention.window == 0 && keys.flag("attention.value_is_key", false);
    attention.borrows_kv = layer >= owners;
    if (!attention.borrows_kv) last_owner[attention.rope] = layer;
    attention.kv_layer = last_owner[attention.rope];
  });
  if (keys.count("expert_count", 0) == 0) return spec;
  ExpertsSpec experts = usual_experts(keys);
  experts.gating = Gating::gelu;
  for (LayerSpec& layer : spec.layers) {
    layer.feed_forward = BranchesSpec{std::get<MlpSpec>(layer.feed_forward), experts};
  }
  return spec;
}

void complete_gemma4_keys(const TensorDimensions& dimensions_of, ModelKeys& keys) {
  const auto has = [&](size_t layer, const char* name) {
    return !dimensions_of(fmt::format("blk.{}.{}.weight", layer, name)).empty();
  };
  // Only this table says that most pairs of the full layers' heads do not turn.
  if (!keys.tables.contains(ModelKeys::rope_divisors)) {
    refuse("the tensor '{}' is missing", ModelKeys::rope_divisors);
  }
  keys.set_flag("layer_scalars", has(0, "layer_output_scale"));
  for (size_t layer = 0; has(layer, "attn_k"); ++layer) {
    if (!has(layer, "attn_v")) keys.set_flag("attention.value_is_key", true);
  }
}

void convert_gemma4(const CheckedJson& config, ModelKeys& keys) {
  convert_usual_gemma(config, keys);
  for (const char* key :
       {"attention.key_length_swa", "attention.value_length_swa", "rope.dimension_count_swa"}) {
    keys.set_count(key, config["head_dim"].count());
  }
  const uint64_t sharing = config["num_kv_shared_layers"].count(0);
  keys.set_count("attention.shared_kv_layers", sharing);
  keys.set_count("embedding_length_per_layer_input", config["hidden_size_per_layer_input"].count(0));
  const bool value_is_key = config["attention_k_eq_v"].boolean(false);
  keys.set_flag("attention.value_is_key", value_is_key);
  if (config["enable_moe_block"].boolean(false)) {
    convert_experts(
        config, config.has("expert_intermediate_size") ? "expert_intermediate_size" : "moe_intermediate_size",
        keys);
  }

  const uint64_t layers = keys.count("block_count");
  const CheckedJson full_kv_heads =
      full_layer_setting(config, "num_global_key_value_heads", "num_key_value_heads");
  std::vector<double> kv_heads, widths;
  for (size_t layer = 0; layer < layers; ++layer) {
    const bool is_full = keys.count_in_layer("attention.sliding_window_pattern", layer) == 0;
    kv_heads.push_back((is_full && value_is_key ? full_kv_heads : config["num_key_value_heads"]).number());
    const bool is_doubled = layer + sharing >= layers && config["use_double_wide_mlp"].boolean(false);
    widths.push_back(config["intermediate_size"].number() * (is_doubled ? 2 : 1));
  }
  keys.set_list("attention.head_count_kv", ModelKeys::Type::count, kv_heads);
  keys.set_list("feed_forward_length", ModelKeys::Type::count, widths);
}

std::vector<TensorName> gemma4_tensor_names() {
  using enum Role;
  constexpr auto experts = TensorName::of_experts;
  return {
      {{layer_scalar}, "blk.{0}.layer_output_scale.weight", "model.layers.{0}.layer_scalar"},
      {{layer_embeddings}, "per_layer_token_embd.weight", "model.embed_tokens_per_layer.weight"},
      {{layer_embeddings_projection},
       "per_layer_model_proj.weight",
       "model.per_layer_model_projection.weight"},
      {{layer_embeddings_norm}, "per_layer_proj_norm.weight", "model.per_layer_projection_norm.weight"},
      {{layer_embedding_gate}, "blk.{0}.inp_gate.weight", "model.layers.{0}.per_layer_input_gate.weight"},
      {{layer_embedding_output}, "blk.{0}.proj.weight", "model.layers.{0}.per_layer_projection.weight"},
      {{layer_embedding_post_norm},
       "blk.{0}.post_norm.weight",
       "model.layers.{0}.post_per_layer_input_norm.weight"},
      {{shared_gate}, "blk.{0}.ffn_gate.weight", "model.layers.{0}.mlp.gate_proj.weight"},
      {{shared_up}, "blk.{0}.ffn_up.weight", "model.layers.{0}.mlp.up_proj.weight"},
      {{shared_down}, "blk.{0}.ffn_down.weight", "model.layers.{0}.mlp.down_proj.weight"},
      {{dense_post_norm},
       "blk.{0}.post_ffw_norm_1.weight",
       "model.layers.{0}.post_feedforward_layernorm_1.weight"},
      {{experts_post_norm},
       "blk.{0}.post_ffw_norm_2.weight",
       "model.layers.{0}.post_feedforward_layernorm_2.weight"},
      {{experts_norm},
       "blk.{0}.pre_ffw_norm_2.weight",
       "model.layers.{0}.pre_feedforward_layernorm_2.weight"},
      {{router}, "", "model.layers.{0}.router.proj.weight"},
      {{router_norm}, "blk.{0}.ffn_gate_inp.scale", "model.layers.{0}.router.scale"},
      {{expert_scales}, "blk.{0}.ffn_down_exps.scale", "model.layers.{0}.router.per_expert_scale"},
      {{expert_scales}, "blk.{0}.ffn_gate_inp.per_expert_scale", ""},  // Ollama's
      {{gate, up}, "blk.{0}.ffn_gate_up_exps.weight", "model.layers.{0}.experts.gate_up_proj", experts},
      {{down}, "", "model.layers.{0}.experts.down_proj", experts},
  };
}

}  // namespace

Family gemma4_family() {
  std::vector<TensorName> names = gemma3_family().tensor_names;
  std::ranges::copy(gemma4_tensor_names(), std::back_inserter(names));
  return {.name = "gemma4",
          .model_types = {"gemma4", "gemma4_text", "gemma4_unified", "gemma4_unified_text"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = describe_gemma4,
          .convert_config = convert_gemma4,
          .tensor_names = names,
          .gguf_tables = {ModelKeys::rope_divisors},
          .activation = "gelu_pytorch_tanh",
          .config_defaults =
              R"({"head_dim": 256, "global_head_dim": 512, "sliding_window": 512, "rope_parameters":
              {"full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})",
          .complete_gguf_keys = complete_gemma4_keys};
}

}  // namespace bramble
