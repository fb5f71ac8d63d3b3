// Llama 2 and 3, and those built like them, such as Mistral and SmolLM2.
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

void convert_llama(const CheckedJson& config, ModelKeys& keys) {
  if (config["model_type"].string("") == "mistral") convert_sliding_window(config, 4096, keys);
}

}  // namespace

Family llama_family() {
  return {.name = "llama",
          .model_types = {"llama", "mistral"},
          .gguf_rope_pairs = RopePairs::adjacent,
          .describe = usual_dense_model,
          .convert_config = convert_llama,
          .gguf_tables = {ModelKeys::rope_divisors}};
}

}  // namespace bramble
