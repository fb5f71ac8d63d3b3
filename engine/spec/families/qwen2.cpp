// Qwen2 and Qwen2.5: biases on Q, K and V.
#include "engine/spec/families/list.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

ModelSpec describe_qwen2(const ModelKeys& keys) {
  ModelSpec spec = usual_dense_model(keys);
  for_each_attention(spec, [](AttentionSpec& attention, size_t /*layer*/) { attention.qkv_bias = true; });
  return spec;
}

}  // namespace

Family qwen2_family() {
  return {.name = "qwen2",
          .model_types = {"qwen2"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = describe_qwen2};
}

}  // namespace bramble
