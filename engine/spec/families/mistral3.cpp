// The text model of Ministral 3 and Mistral Small 3.1: queries grow with the position.
#include "engine/io/parsing.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

ModelSpec describe_mistral3(const ModelKeys& keys) {
  ModelSpec spec = usual_dense_model(keys);
  RopeSpec& rope = spec.ropes[0];
  if (rope.scaling == RopeScaling::yarn) {
    // A multiplier of 1 cancels YaRN's magnitude.
    const double magnitude = yarn_magnitude(rope.factor, keys.number("rope.scaling.yarn_log_multiplier", 0));
    rope.attention_factor = static_cast<float>(rope.attention_factor / magnitude);
  }
  for_each_attention(spec, [&](AttentionSpec& attention, size_t /*layer*/) {
    attention.query_growth = keys.number("attention.temperature_scale", 0);
    attention.growth_period = rope.original_context;
  });
  return spec;
}

void convert_mistral3(const CheckedJson& config, ModelKeys& keys) {
  const std::string type = config["model_type"].string("mistral");
  if (type == "mistral") return convert_sliding_window(config, 4096, keys);
  if (type != "ministral3") {
    refuse("the text model {} is not supported; supported: ministral3, mistral", quote(type));
  }
  convert_sliding_window(config, 0, keys);
  keys.set_number("attention.layer_norm_rms_epsilon", config["rms_norm_eps"].number(1e-5));
  keys.set_number("attention.temperature_scale", rope_setting(config, "llama_4_scaling_beta").number());
  keys.set_count("rope.scaling.original_context_length",
                 rope_setting(config, "original_max_position_embeddings").count());
}

}  // namespace

Family mistral3_family() {
  return {.name = "mistral3",
          .model_types = {"ministral3", "mistral3"},
          .gguf_rope_pairs = RopePairs::adjacent,
          .describe = describe_mistral3,
          .convert_config = convert_mistral3,
          // Ollama's.
          .key_aliases = {{"rope.scaling.beta_fast", "rope.scaling.yarn_beta_fast"},
                          {"rope.scaling.beta_slow", "rope.scaling.yarn_beta_slow"},
                          {"rope.scaling.mscale_all_dim", "rope.scaling.yarn_log_multiplier"},
                          {"rope.scaling_beta", "attention.temperature_scale"}},
          .gguf_tables = {ModelKeys::rope_divisors}};
}

}  // namespace bramble
