#include "engine/spec/usual_config.h"

#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/kernels/kernel_set.h"
#include "engine/spec/model_spec.h"

namespace bramble {
namespace {

// transformers 5 nests all RoPE settings, by kind of layer if they differ; earlier versions only the scaling.
CheckedJson rope_parameters(const CheckedJson& config) {
  const CheckedJson nested = config["rope_parameters"];
  return config["rope_scaling"].or_else(nested["full_attention"]).or_else(nested);
}

void refuse_other_features(const CheckedJson& config, std::string_view supported) {
  const std::string activation =
      config["hidden_activation"].or_else(config["hidden_act"]).string(std::string(supported));
  if ((activation == "swish" ? "silu" : activation) != supported) {
    refuse("the activation {} is not supported; supported: {}", quote(activation), supported);
  }
  if (!config["attn_logit_softcapping"].is_null()) refuse("attn_logit_softcapping is not supported");
  const CheckedJson both_ways = config["use_bidirectional_attention"];
  if (both_ways.is_string() ? both_ways.string() != "vision" : both_ways.boolean(false)) {
    refuse("attention to later tokens (use_bidirectional_attention) is not supported");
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

// The pairs span the whole head, and only the first ones turn.
void convert_proportional(const CheckedJson& config, size_t turning, ModelKeys& keys) {
  const uint64_t head_size = keys.count("attention.key_length");
  if (head_size > max_head_size) {
    refuse("the head size is {}; it must be from 1 to {}", head_size, max_head_size);
  }
  keys.set_count("rope.dimension_count", head_size);
  std::vector<float>& divisors = keys.tables[ModelKeys::rope_divisors];
  divisors.assign(turning, static_cast<float>(rope_parameters(config)["factor"].number(1)));
  divisors.resize(head_size / 2, still_pair_divisor);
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
  } else if (type == "proportional") {
    convert_proportional(config, dimensions / 2, keys);
  } else if (type != "default") {
    refuse(
        "the RoPE scaling {} is not supported; supported: default, linear, llama3, yarn, longrope, "
        "proportional",
        quote(type));
  }
}

}  // namespace

CheckedJson rope_setting(const CheckedJson& config, const std::string& key) {
  return rope_parameters(config)[key].or_else(config["rope_parameters"][key]).or_else(config[key]);
}

void convert_usual_config(const CheckedJson& config, std::string_view activation, ModelKeys& keys) {
  refuse_other_features(config, activation);
  const uint64_t width = config["hidden_size"].count();
  const uint64_t heads = config["num_attention_heads"].count();
  keys.set_count("embedding_length", width);
  if (config.has("intermediate_size")) {
    keys.set_count("feed_forward_length", config["intermediate_size"].count());
  }
  keys.set_count("block_count", config["num_hidden_layers"].count());
  keys.set_count("attention.head_count", heads);
  keys.set_count("attention.head_count_kv", config["num_key_value_heads"].count(heads));
  const CheckedJson head_size = full_layer_setting(config, "global_head_dim", "head_dim");
  keys.set_count("attention.key_length", head_size.count(width / std::max<uint64_t>(heads, 1)));
  keys.set_count("vocab_size", config["vocab_size"].count());
  keys.set_count("context_length", config["max_position_embeddings"].count());
  keys.set_number("attention.layer_norm_rms_epsilon", config["rms_norm_eps"].number(1e-6));
  convert_rope(config, keys);
  if (config["use_sliding_window"].boolean(false)) convert_sliding_window(config, 4096, keys);
}

void convert_experts(const CheckedJson& config, const char* width_key, ModelKeys& keys) {
  keys.set_count("expert_count", config["num_local_experts"].or_else(config["num_experts"]).count());
  keys.set_count("expert_used_count", config["num_experts_per_tok"].or_else(config["top_k_experts"]).count());
  keys.set_count("expert_feed_forward_length", config[width_key].count());
}

CheckedJson full_layer_setting(const CheckedJson& config, const char* own_key, const char* key) {
  if (config["per_layer_config"].is_null()) return config[own_key].or_else(config[key]);
  const auto layers = config["per_layer_config"].members();
  return layers.empty() ? config[key] : layers[0].second[key].or_else(config[key]);
}

std::vector<bool> full_attention_layers(const CheckedJson& config, std::string_view other, uint64_t period) {
  const uint64_t count = config["num_hidden_layers"].count();
  if (count > max_layers) refuse("the number of layers is {}; it must be from 1 to {}", count, max_layers);
  const std::vector<CheckedJson> types = config["layer_types"].items();
  if (!types.empty() && types.size() != count) {
    refuse("expected {} layer_types, found {}", count, types.size());
  }
  std::vector<bool> is_full;
  for (const CheckedJson& type : types) {
    is_full.push_back(type.string() == "full_attention");
    if (is_full.back() || type.string() == other) continue;
    refuse("the layer type {} is not supported; supported: full_attention, {}", quote(type.string()), other);
  }
  while (is_full.size() < count) is_full.push_back(period > 0 && (is_full.size() + 1) % period == 0);
  return is_full;
}

void convert_windowed_layers(const CheckedJson& config, uint64_t period, ModelKeys& keys) {
  keys.set_count("attention.sliding_window", config["sliding_window"].count(0));
  std::vector<double> windowed;
  bool is_periodic = true;
  for (const bool is_full : full_attention_layers(config, "sliding_attention", period)) {
    windowed.push_back(is_full ? 0 : 1);
    is_periodic &= period > 0 && is_full == (windowed.size() % period == 0);
  }
  // llama.cpp takes a list for Gemma 4 only.
  if (is_periodic && keys.architecture != "gemma4") {
    keys.set_count("attention.sliding_window_pattern", period);
  } else {
    keys.set_list("attention.sliding_window_pattern", ModelKeys::Type::flag, windowed);
  }
}

// Within its sliding window, a model attends as one without a window does.
void convert_sliding_window(const CheckedJson& config, uint64_t absent, ModelKeys& keys) {
  const uint64_t window = config["sliding_window"].count(config.has("sliding_window") ? 0 : absent);
  if (window > 0) keys.set_count("context_length", std::min(keys.count("context_length"), window));
}

}  // namespace bramble
