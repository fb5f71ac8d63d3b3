#include "engine/spec/usual_config.h"

#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/spec/rope.h"

namespace bramble {
namespace {

// transformers 5 nests all RoPE settings; earlier versions only the scaling.
CheckedJson rope_parameters(const CheckedJson& config) {
  return config["rope_scaling"].or_else(config["rope_parameters"]);
}

void refuse_other_features(const CheckedJson& config) {
  const std::string activation = config["hidden_act"].string("silu");
  if (activation != "silu" && activation != "swish") {
    refuse("the activation {} is not supported; supported: silu", quote(activation));
  }
  if (config["rope_interleaved"].boolean(false)) refuse("rope_interleaved is not supported");
  if (!config["mlp_only_layers"].items().empty() || config["decoder_sparse_step"].count(1) != 1) {
    refuse("dense layers among layers of experts (mlp_only_layers, decoder_sparse_step) are not supported");
  }
}

// The context before scaling, and how many times longer it becomes.
std::pair<double, double> convert_stretch(const CheckedJson& config, ModelKeys& keys) {
  const CheckedJson context = config["max_position_embeddings"];
  const CheckedJson original = rope_setting(config, "original_max_position_embeddings").or_else(context);
  keys.set_count("rope.scaling.original_context_length", original.count());
  return {original.number(),
          rope_parameters(config)["factor"].number(context.number() / std::max(original.number(), 1.0))};
}

void convert_yarn(const CheckedJson& config, ModelKeys& keys) {
  const CheckedJson parameters = rope_parameters(config);
  const auto [original, exact_factor] = convert_stretch(config, keys);
  const auto factor = static_cast<float>(exact_factor);
  keys.set_text("rope.scaling.type", "yarn");
  keys.set_number("rope.scaling.factor", factor);

  const double usual = yarn_magnitude(factor);
  const double above = parameters["mscale"].number(0);
  const double below = parameters["mscale_all_dim"].number(0);
  const double implied =
      above > 0 && below > 0 ? yarn_magnitude(factor, above) / yarn_magnitude(factor, below) : usual;
  const auto attention_factor = static_cast<float>(parameters["attention_factor"].number(implied) / usual);
  if (attention_factor != 1) keys.set_number("rope.scaling.attn_factor", attention_factor);

  const RopeSpec plain;
  const double beta_fast = parameters["beta_fast"].number(plain.beta_fast);
  const double beta_slow = parameters["beta_slow"].number(plain.beta_slow);
  const bool truncate = parameters["truncate"].boolean(true);
  if (beta_fast != plain.beta_fast || beta_slow != plain.beta_slow || !truncate) {
    keys.set_number("rope.scaling.yarn_beta_fast", beta_fast);
    keys.set_number("rope.scaling.yarn_beta_slow", beta_slow);
    keys.set_flag("rope.scaling.yarn_truncate", truncate);
  }
  const auto stretched = static_cast<uint64_t>(std::min(original * factor, 0x1p31));
  keys.set_count("context_length", std::max(keys.count("context_length"), stretched));
}

void convert_longrope(const CheckedJson& config, ModelKeys& keys) {
  const CheckedJson parameters = rope_parameters(config);
  const auto copy = [&](const char* member, const char* table) {
    for (const CheckedJson& item : parameters[member].items()) {
      keys.tables[table].push_back(static_cast<float>(item.number()));
    }
    if (!keys.tables.contains(table)) refuse("LongRoPE needs a list of numbers for {}", member);
  };
  copy("short_factor", ModelKeys::short_rope_divisors);
  copy("long_factor", ModelKeys::long_rope_divisors);
  const auto [original, factor] = convert_stretch(config, keys);
  keys.set_number("rope.scaling.attn_factor",
                  parameters["attention_factor"].number(longrope_magnitude(factor, original)));
}

void convert_rope(const CheckedJson& config, ModelKeys& keys) {
  const double part = rope_setting(config, "partial_rotary_factor").number(1);
  if (!(part > 0 && part <= 1)) refuse("expected a fraction for partial_rotary_factor, found {}", part);
  const auto dimensions = static_cast<size_t>(part * static_cast<double>(keys.count("attention.key_length")));
  keys.set_count("rope.dimension_count", dimensions);
  keys.set_number("rope.freq_base", rope_setting(config, "rope_theta").number(RopeSpec().base));

  const CheckedJson parameters = rope_parameters(config);
  const std::string type = parameters["rope_type"].or_else(parameters["type"]).string("default");
  // The first Phi-3 files call it "su" or "yarn".
  if (type == "longrope" || parameters.has("long_factor")) {
    convert_longrope(config, keys);
  } else if (type == "linear") {
    const double factor = parameters["factor"].number();
    if (factor == 0) refuse("the RoPE factor is 0; it must be a positive number");  // GGUF's 0 means none
    keys.set_text("rope.scaling.type", type);
    keys.set_number("rope.scaling.factor", factor);
  } else if (type == "yarn") {
    convert_yarn(config, keys);
  } else if (type == "llama3") {
    const Llama3Scaling usual;
    keys.tables[ModelKeys::rope_divisors] = llama3_divisors(
        keys.number("rope.freq_base"), dimensions,
        {parameters["factor"].number(usual.factor),
         parameters["low_freq_factor"].number(usual.low_frequency_factor),
         parameters["high_freq_factor"].number(usual.high_frequency_factor),
         rope_setting(config, "original_max_position_embeddings").number(usual.original_context)});
  } else if (type != "default") {
    refuse("the RoPE scaling {} is not supported; supported: default, linear, llama3, yarn, longrope",
           quote(type));
  }
}

}  // namespace

CheckedJson rope_setting(const CheckedJson& config, const std::string& key) {
  return rope_parameters(config)[key].or_else(config["rope_parameters"][key]).or_else(config[key]);
}

void convert_usual_config(const CheckedJson& config, ModelKeys& keys) {
  refuse_other_features(config);
  const uint64_t width = config["hidden_size"].count();
  const uint64_t heads = config["num_attention_heads"].count();
  keys.set_count("embedding_length", width);
  if (config.has("intermediate_size"))
    keys.set_count("feed_forward_length", config["intermediate_size"].count());
  keys.set_count("block_count", config["num_hidden_layers"].count());
  keys.set_count("attention.head_count", heads);
  keys.set_count("attention.head_count_kv", config["num_key_value_heads"].count(heads));
  keys.set_count("attention.key_length", config["head_dim"].count(width / std::max<uint64_t>(heads, 1)));
  keys.set_count("vocab_size", config["vocab_size"].count());
  keys.set_count("context_length", config["max_position_embeddings"].count());
  keys.set_number("attention.layer_norm_rms_epsilon", config["rms_norm_eps"].number(1e-6));
  convert_rope(config, keys);
  if (config["use_sliding_window"].boolean(false)) convert_sliding_window(config, 4096, keys);
}

void convert_experts(const CheckedJson& config, const char* width_key, ModelKeys& keys) {
  keys.set_count("expert_count", config["num_local_experts"].or_else(config["num_experts"]).count());
  keys.set_count("expert_used_count", config["num_experts_per_tok"].count());
  keys.set_count("expert_feed_forward_length", config[width_key].count());
}

// Within its sliding window, a model attends as one without a window does.
void convert_sliding_window(const CheckedJson& config, uint64_t absent, ModelKeys& keys) {
  const uint64_t window = config["sliding_window"].count(config.has("sliding_window") ? 0 : absent);
  if (window > 0) keys.set_count("context_length", std::min(keys.count("context_length"), window));
}

}  // namespace bramble
