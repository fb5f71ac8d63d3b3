// gpt-oss: a mixture with biases throughout, attention sinks, and a short window in every other layer.
#include "engine/io/parsing.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

constexpr size_t gpt_oss_window_period = 2;

ModelSpec describe_gpt_oss(const ModelKeys& keys) {
  ModelSpec spec = usual_frame(keys);
  if (keys.number("rope.freq_base_swa", spec.ropes[0].base) != spec.ropes[0].base) {
    refuse("another RoPE base in layers with a sliding window (rope.freq_base_swa) is not supported");
  }
  ExpertsSpec experts = usual_experts(keys);
  experts.gating = Gating::clamped_silu;
  experts.biases = true;
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    AttentionSpec attention = usual_attention(keys, layer);
    attention.qkv_bias = attention.output_bias = attention.sinks = true;
    if (has_window(keys, layer, gpt_oss_window_period)) {
      attention.window = keys.count("attention.sliding_window");
    }
    spec.layers[layer] = {attention, experts};
  }
  return spec;
}

void complete_gpt_oss_keys(const TensorDimensions& dimensions_of, ModelKeys& keys) {
  if (!dimensions_of("blk.0.ffn_gate_up_exps.weight").empty()) {
    refuse(
        "Ollama's first form of gpt-oss, with the tensor 'blk.0.ffn_gate_up_exps.weight', is not supported; "
        "pull it again");
  }
  keys.set_text("rope.scaling.type", keys.text("rope.scaling.type", "yarn"));
  keys.set_flag("rope.scaling.yarn_truncate", keys.flag("rope.scaling.yarn_truncate", false));
}

void convert_gpt_oss(const CheckedJson& config, ModelKeys& keys) {
  if (config["swiglu_limit"].number(7) != 7 || config["swiglu_alpha"].number(1.702) != 1.702) {
    refuse("a swiglu_limit other than 7, or a swiglu_alpha other than 1.702, is not supported");
  }
  // Without either, transformers does not use plain RoPE, but the YaRN of the published models.
  if (config["rope_scaling"].or_else(config["rope_parameters"]).is_null()) {
    refuse("expected rope_scaling or rope_parameters, found neither");
  }
  convert_experts(config, "intermediate_size", keys);
  convert_windowed_layers(config, gpt_oss_window_period, keys);
  keys.set_flag("rope.scaling.yarn_truncate", rope_setting(config, "truncate").boolean(true));
}

// transformers has the rows of gate and up in turn.
TensorConversion convert_gpt_oss_tensor(const ModelSpec& spec, const TensorSpec& tensor) {
  TensorConversion conversion{.is_transposed = tensor.experts > 0 && !tensor.is_vector};
  if (tensor.experts == 0 || tensor.id.role == Role::down || tensor.id.role == Role::down_bias) {
    return conversion;
  }
  conversion.source_row = [width = std::get<ExpertsSpec>(spec.layers[0].feed_forward).width](size_t row) {
    return row - row % (2 * width) + row % width * 2 + row / width % 2;
  };
  return conversion;
}

std::vector<TensorName> gpt_oss_tensor_names() {
  using enum Role;
  constexpr auto experts = TensorName::of_experts;
  return {
      {{feed_forward_norm}, "blk.{0}.post_attention_norm.weight", ""},
      {{attention_output_bias}, "blk.{0}.attn_output.bias", "model.layers.{0}.self_attn.o_proj.bias"},
      {{attention_sinks}, "blk.{0}.attn_sinks.weight", "model.layers.{0}.self_attn.sinks"},
      {{router}, "", "model.layers.{0}.mlp.router.weight"},
      {{router_bias}, "blk.{0}.ffn_gate_inp.bias", "model.layers.{0}.mlp.router.bias"},
      {{gate_bias}, "blk.{0}.ffn_gate_exps.bias", "", experts},
      {{up_bias}, "blk.{0}.ffn_up_exps.bias", "", experts},
      {{gate_bias, up_bias}, "", "model.layers.{0}.mlp.experts.gate_up_proj_bias", experts},
      {{down_bias}, "blk.{0}.ffn_down_exps.bias", "model.layers.{0}.mlp.experts.down_proj_bias", experts},
      {{attention_output}, "blk.{0}.attn_output.weight", ""},
      // Ollama's.
      {{attention_output}, "blk.{0}.attn_out.weight", ""},
      {{attention_output_bias}, "blk.{0}.attn_out.bias", ""},
      {{attention_sinks}, "blk.{0}.attn_sinks", ""},
  };
}

}  // namespace

Family gpt_oss_family() {
  return {.name = "gpt-oss",
          .model_types = {"gpt_oss"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = describe_gpt_oss,
          .convert_config = convert_gpt_oss,
          .tensor_names = gpt_oss_tensor_names(),
          .other_name = "gptoss",
          .config_defaults =
              R"({"head_dim": 64, "rms_norm_eps": 1e-5, "rope_theta": 150000, "sliding_window": 128})",
          .complete_gguf_keys = complete_gpt_oss_keys,
          .convert_tensor = convert_gpt_oss_tensor};
}

}  // namespace bramble
