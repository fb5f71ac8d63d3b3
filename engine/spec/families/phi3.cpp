// Phi-3 to Phi-4-mini: fused matrices, LongRoPE, and RoPE on only a part of each head.
#include "engine/spec/families/list.h"
#include "engine/spec/usual_config.h"
#include "engine/spec/usual_keys.h"

namespace bramble {
namespace {

void convert_phi3(const CheckedJson& config, ModelKeys& keys) {
  keys.set_number("attention.layer_norm_rms_epsilon", config["rms_norm_eps"].number(1e-5));
  convert_sliding_window(config, 0, keys);
}

}  // namespace

Family phi3_family() {
  using enum Role;
  return {.name = "phi3",
          .model_types = {"phi3"},
          .gguf_rope_pairs = RopePairs::halves,
          .describe = usual_dense_model,
          .convert_config = convert_phi3,
          .tensor_names = {{{query, key, value},
                            "blk.{0}.attn_qkv.weight",
                            "model.layers.{0}.self_attn.qkv_proj.weight"},
                           {{gate, up}, "blk.{0}.ffn_up.weight", "model.layers.{0}.mlp.gate_up_proj.weight"}},
          .gguf_tables = {ModelKeys::short_rope_divisors, ModelKeys::long_rope_divisors},
          .has_partial_rope = true};
}

}  // namespace bramble
