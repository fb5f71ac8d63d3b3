// SmolLM3: every fourth layer has no RoPE.
#include "engine/io/parsing.h"
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

constexpr size_t no_rope_interval = 4;

bool has_rope(size_t layer) {
  return (layer + 1) % no_rope_interval != 0;
}

ModelSpec describe_smollm3(const ModelKeys& keys) {
  ModelSpec spec = usual_dense_model(keys);
  spec.ropes.push_back({.dimensions = 0});
  for_each_attention(
      spec, [](AttentionSpec& attention, size_t layer) { attention.rope = has_rope(layer) ? 0 : 1; });
  return spec;
}

void convert_smollm3(const CheckedJson& config, ModelKeys& keys) {
  keys.set_number("rope.freq_base", rope_setting(config, "rope_theta").number(2e6));
  // GGUF has no key for another pattern. Despite its name, the list has a 1 for a layer with RoPE.
  const std::vector<CheckedJson> listed = config["no_rope_layers"].items();
  bool is_usual =
      !listed.empty() || config["no_rope_layer_interval"].count(no_rope_interval) == no_rope_interval;
  for (size_t layer = 0; layer < listed.size(); ++layer) {
    is_usual &= (listed[layer].count() != 0) == has_rope(layer);
  }
  if (!is_usual) refuse("no_rope_layers other than every fourth are not supported");
}

}  // namespace

Family smollm3_family() {
  return {.name = "smollm3",
          .model_types = {"smollm3"},
          .gguf_rope_pairs = RopePairs::adjacent,
          .describe = describe_smollm3,
          .convert_config = convert_smollm3};
}

}  // namespace bramble
