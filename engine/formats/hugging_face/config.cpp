#include "engine/formats/hugging_face/config.h"

#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/spec/architectures.h"

namespace bramble {
namespace {

// transformers 5 nests all RoPE settings; earlier versions only the scaling.
CheckedJson rope_parameters(const CheckedJson& config) {
  return config["rope_scaling"].or_else(config["rope_parameters"]);
}

CheckedJson rope_setting(const CheckedJson& config, const std::string& key) {
  return rope_parameters(config)[key].or_else(config["rope_parameters"][key]).or_else(config[key]);
}

void refuse_other_features(const CheckedJson& config) {
  if (const CheckedJson quantization = config["quantization_config"]; !quantization.is_null()) {
    refuse("weights quantised with {} are not supported; use the unquantised model or a GGUF",
           quote(quantization["quant_method"].string("an unnamed method")));
  }
  const std::string activation = config["hidden_act"].string("silu");
  if (activation != "silu" && activation != "swish") {
    refuse("the activation {} is not supported; supported: silu", quote(activation));
  }
  if (const double part = rope_setting(config, "partial_rotary_factor").number(1); part != 1) {
    refuse("partial rotary embedding is not supported: expected 1 for partial_rotary_factor, found {}", part);
  }
  if (config["rope_interleaved"].boolean(false)) refuse("rope_interleaved is not supported");
  if (!config["mlp_only_layers"].items().empty() || config["decoder_sparse_step"].count(1) != 1) {
    refuse("dense layers among layers of experts (mlp_only_layers, decoder_sparse_step) are not supported");
  }
}

void read_yarn(const CheckedJson& config, RopeSettings& rope) {
  const CheckedJson parameters = rope_parameters(config);
  const CheckedJson context = config["max_position_embeddings"];
  const CheckedJson original = rope_setting(config, "original_max_position_embeddings").or_else(context);
  rope.scaling = RopeScaling::yarn;
  rope.original_context = original.count();
  rope.factor =
      static_cast<float>(parameters["factor"].number(context.number() / std::max(original.number(), 1.0)));
  rope.beta_fast = static_cast<float>(parameters["beta_fast"].number(rope.beta_fast));
  rope.beta_slow = static_cast<float>(parameters["beta_slow"].number(rope.beta_slow));
  rope.truncate = parameters["truncate"].boolean(true);

  const double usual = yarn_magnitude(rope.factor);
  const double above = parameters["mscale"].number(0);
  const double below = parameters["mscale_all_dim"].number(0);
  const double implied = above > 0 && below > 0
                             ? yarn_magnitude(rope.factor, above) / yarn_magnitude(rope.factor, below)
                             : usual;
  rope.attention_factor = static_cast<float>(parameters["attention_factor"].number(implied) / usual);
}

RopeSettings read_rope(const CheckedJson& config, size_t head_size) {
  const CheckedJson parameters = rope_parameters(config);
  RopeSettings rope;
  rope.base = static_cast<float>(rope_setting(config, "rope_theta").number(rope.base));
  const std::string type = parameters["rope_type"].or_else(parameters["type"]).string("default");
  if (type == "linear") {
    rope.scaling = RopeScaling::linear;
    rope.factor = static_cast<float>(parameters["factor"].number());
  } else if (type == "yarn") {
    read_yarn(config, rope);
  } else if (type == "llama3") {
    const Llama3Scaling usual;
    rope.divisors = llama3_divisors(
        rope.base, head_size,
        {parameters["factor"].number(usual.factor),
         parameters["low_freq_factor"].number(usual.low_frequency_factor),
         parameters["high_freq_factor"].number(usual.high_frequency_factor),
         rope_setting(config, "original_max_position_embeddings").number(usual.original_context)});
  } else if (type != "default") {
    refuse("the RoPE scaling {} is not supported; supported: default, linear, llama3, yarn", quote(type));
  }
  return rope;
}

// Within its sliding window, a model attends as one without a window does.
size_t read_context(const CheckedJson& config, const Architecture& architecture, const RopeSettings& rope) {
  size_t context = config["max_position_embeddings"].count();
  if (rope.scaling == RopeScaling::yarn) {
    const double stretched = static_cast<double>(rope.original_context) * rope.factor;
    context = std::max(context, static_cast<size_t>(std::min(stretched, 0x1p31)));
  }
  if (architecture.model_type != "mistral" && !config["use_sliding_window"].boolean(false)) return context;
  constexpr size_t default_window = 4096;
  return std::min<size_t>(
      context, config["sliding_window"].count(config.has("sliding_window") ? context : default_window));
}

}  // namespace

ModelDescription describe_hf_config(const CheckedJson& config) {
  const Architecture& architecture = architecture_of_model_type(config["model_type"].string());
  refuse_other_features(config);

  ModelDescription model;
  model.architecture = architecture.name;
  Hyperparameters& hyper = model.hyper;
  hyper.width = config["hidden_size"].count();
  hyper.ffn_width = config[architecture.experts ? "moe_intermediate_size" : "intermediate_size"].count();
  hyper.layers = config["num_hidden_layers"].count();
  hyper.heads = config["num_attention_heads"].count();
  hyper.kv_heads = config["num_key_value_heads"].count(hyper.heads);
  hyper.head_size = config["head_dim"].count(hyper.width / std::max<size_t>(hyper.heads, 1));
  hyper.vocab_size = config["vocab_size"].count();
  hyper.norm_epsilon = static_cast<float>(config["rms_norm_eps"].number(1e-6));
  hyper.qkv_bias = architecture.needs_qkv_bias;
  hyper.qk_norm = architecture.qk_norm;
  hyper.rope_pairs = RopePairs::halves;
  if (architecture.experts) {
    hyper.experts = config["num_local_experts"].or_else(config["num_experts"]).count();
    hyper.experts_used = config["num_experts_per_tok"].count();
    hyper.normalize_expert_weights = config["norm_topk_prob"].boolean(false);
  }
  model.rope = read_rope(config, hyper.head_size);
  apply_rope(model.rope, hyper);
  hyper.trained_context = read_context(config, architecture, model.rope);
  validate(hyper);
  return model;
}

}  // namespace bramble
