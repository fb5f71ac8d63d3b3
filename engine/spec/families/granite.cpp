// Granite 3, its mixtures and Granite 4's dense models: scales on the embedding, the scores, each block's
// output and the logits.
#include "engine/io/parsing.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

ModelSpec describe_granite(const ModelKeys& keys) {
  ModelSpec spec = keys.count("expert_count", 0) > 0 ? usual_mixture(keys) : usual_dense_model(keys);
  // In GGUF, a scale of 0 is none.
  const auto scale = [&](const char* key) { return keys.number(key, 0) == 0 ? 1 : keys.number(key); };
  spec.embedding_scale = scale("embedding_scale");
  spec.logit_divisor = keys.number("logit_scale");
  for (LayerSpec& layer : spec.layers) layer.output_scale = scale("residual_scale");
  for_each_attention(spec, [&](AttentionSpec& attention, size_t /*layer*/) {
    attention.score_scale = keys.number("attention.scale", 0);
  });
  // llama.cpp uses this key to turn RoPE off.
  if (!keys.flag("rope.scaling.finetuned", true)) spec.ropes[0] = {.dimensions = 0};
  return spec;
}

// transformers keeps all of Granite 4 in one class. Without Mamba layers and experts it is Granite 3.
void convert_granite4(const CheckedJson& config, ModelKeys& keys) {
  const std::vector<CheckedJson> types = config["layer_types"].items();
  const auto attends = [](const CheckedJson& type) {
    return type.string() == "attention" || type.string() == "full_attention";
  };
  if (types.empty() || !std::ranges::all_of(types, attends) || config["num_local_experts"].count(8) > 0) {
    refuse(
        "Granite 4's Mamba layers and experts are not supported; its models without an H in their name are");
  }
  keys.set_count("feed_forward_length", config["shared_intermediate_size"].count());
  if (config["position_embedding_type"].string("nope") != "rope") {
    keys.set_flag("rope.scaling.finetuned", false);
  }
}

void convert_granite(const CheckedJson& config, ModelKeys& keys) {
  keys.set_number("embedding_scale", config["embedding_multiplier"].number(1));
  keys.set_number("attention.scale", config["attention_multiplier"].number(1));
  keys.set_number("residual_scale", config["residual_multiplier"].number(1));
  keys.set_number("logit_scale", config["logits_scaling"].number(1));
  if (config["model_type"].string("") == "granitemoehybrid") convert_granite4(config, keys);
  if (keys.architecture == "granitemoe") convert_experts(config, "intermediate_size", keys);
}

}  // namespace

Family granite_family() {
  return {.name = "granite",
          .model_types = {"granite", "granitemoehybrid"},
          .gguf_rope_pairs = RopePairs::adjacent,
          .describe = describe_granite,
          .convert_config = convert_granite,
          .tensor_names = {{{Role::gate, Role::up}, "", "model.layers.{0}.shared_mlp.input_linear.weight"},
                           {{Role::down}, "", "model.layers.{0}.shared_mlp.output_linear.weight"}},
          .gguf_tables = {ModelKeys::rope_divisors}};
}

Family granitemoe_family() {
  using enum Role;
  constexpr auto experts = TensorName::of_experts;
  Family family = granite_family();
  family.name = "granitemoe";
  family.model_types = {"granitemoe"};
  family.tensor_names = {
      {{router}, "", "model.layers.{0}.block_sparse_moe.router.layer.weight"},
      {{gate, up}, "", "model.layers.{0}.block_sparse_moe.input_linear.weight", experts},
      {{down}, "", "model.layers.{0}.block_sparse_moe.output_linear.weight", experts},
      // As transformers 5 can save them.
      {{router}, "", "model.layers.{0}.block_sparse_moe.router.weight"},
      {{gate, up}, "", "model.layers.{0}.block_sparse_moe.experts.gate_up_proj", experts},
      {{down}, "", "model.layers.{0}.block_sparse_moe.experts.down_proj", experts},
  };
  return family;
}

}  // namespace bramble
