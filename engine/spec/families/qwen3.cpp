// Qwen3 and its mixtures: a norm on each head of Q and K.
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

ModelSpec with_qk_norm(ModelSpec spec) {
  for_each_attention(spec, [](AttentionSpec& attention, size_t /*layer*/) { attention.qk_norm = true; });
  return spec;
}

void convert_qwen3moe(const CheckedJson& config, ModelKeys& keys) {
  convert_experts(config, "moe_intermediate_size", keys);
  keys.set_flag("expert_weights_norm", config["norm_topk_prob"].boolean(false));
}

}  // namespace

Family qwen3_family() {
  return {.name = "qwen3",
          .model_types = {"qwen3"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = [](const ModelKeys& keys) { return with_qk_norm(usual_dense_model(keys)); }};
}

Family qwen3moe_family() {
  return {.name = "qwen3moe",
          .model_types = {"qwen3_moe"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = [](const ModelKeys& keys) { return with_qk_norm(usual_mixture(keys)); },
          .convert_config = convert_qwen3moe};
}

}  // namespace bramble
