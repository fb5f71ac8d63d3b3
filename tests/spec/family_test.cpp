#include "engine/spec/family.h"

#include "tests/formats/refusal.h"

namespace bramble {
namespace {

// Later members replace earlier ones.
ModelKeys keys_with(const std::string& members) {
  return keys_from_config(
      CheckedJson::parse(R"({"model_type": "llama", "hidden_size": 64, "intermediate_size": 96,
      "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 9, "max_position_embeddings": 32768, )" +
                         members + "}"));
}

ModelSpec spec_with(const std::string& members) {
  ModelKeys keys = keys_with(members);
  return describe_model(keys, RopePairs::halves);
}

size_t parameters_of(const ModelSpec& spec) {
  size_t count = 0;
  for (const TensorSpec& tensor : tensors_of(spec)) {
    if (tensor.id.role != Role::output) count += tensor.shape.rows * tensor.shape.columns;  // it is tied
  }
  return count;
}

TEST_CASE("a config that would run into garbage is refused by name") {
  const auto check = [](const char* members, const char* words) {
    check_refusal([&] { spec_with(members); }, words);
  };
  check(R"("model_type": "olmo2")",
        "'olmo2' is not supported; supported: llama, mistral, qwen2, qwen3, qwen3_moe, smollm3");
  check(R"("hidden_act": "gelu")", "activation 'gelu'");
  check(R"("partial_rotary_factor": 0.5)", "partial rotary");
  check(R"("rope_parameters": {"partial_rotary_factor": 0.5})", "partial rotary");
  check(R"("rope_scaling": {"type": "dynamic", "factor": 2})", "scaling 'dynamic'");
  check(R"("rope_scaling": {"type": "linear", "factor": 0})", "factor is 0");
  check(R"("quantization_config": {"quant_method": "awq"})", "'awq'");
  check(R"("mlp_only_layers": [0])", "mlp_only_layers");
  check(R"("num_attention_heads": 0)", "heads");
  check(R"("num_hidden_layers": 99999999999)", "number of layers");
  check(R"("head_dim": 99999999999)", "head size");
  check(R"("model_type": "smollm3", "no_rope_layers": [0])", "no_rope_layers");
  check(R"("model_type": "granite", "logits_scaling": 0)", "logit scale is 0");
  check(R"("model_type": "ministral3")", "llama_4_scaling_beta");
  check(R"("model_type": "phi3", "rope_scaling": {"type": "su", "short_factor": [1], "long_factor": [2]})",
        "expected 16 RoPE frequency divisors, found 1");
}

TEST_CASE("a sliding window caps the context, and YaRN stretches it") {
  const auto context = [](const char* members) { return spec_with(members).trained_context; };
  CHECK(context(R"("model_type": "mistral", "sliding_window": 1024)") == 1024);
  CHECK(context(R"("model_type": "mistral", "sliding_window": null)") == 32768);
  CHECK(context(R"("model_type": "mistral")") == 4096);
  CHECK(context(R"("model_type": "phi3", "sliding_window": 2047)") == 2047);
  CHECK(context(R"("model_type": "qwen2", "sliding_window": 1024, "use_sliding_window": false)") == 32768);
  CHECK(context(R"("model_type": "qwen2", "sliding_window": 1024, "use_sliding_window": true)") == 1024);
  CHECK(context(R"("rope_scaling": {"type": "yarn", "factor": 4})") == 131072);
}

TEST_CASE("RoPE settings mean the same nested as transformers 5 saves them") {
  const RopeSpec old_form =
      spec_with(R"("rope_theta": 5e5, "rope_scaling": {"rope_type": "llama3", "factor": 32})").ropes[0];
  const RopeSpec new_form =
      spec_with(R"("rope_parameters": {"rope_theta": 5e5, "rope_type": "llama3", "factor": 32})").ropes[0];
  CHECK(rope_frequencies(old_form) == rope_frequencies(new_form));
  CHECK(new_form.divisors.front() == 1);
  CHECK(new_form.divisors.back() == 32);
}

TEST_CASE("Ollama's keys for Ministral 3 mean what llama.cpp's do") {
  ModelKeys keys = keys_with(R"("rope_scaling": {"type": "yarn", "factor": 16})");
  keys.architecture = "mistral3";
  keys.set_number("rope.scaling.beta_fast", 20);
  keys.set_number("rope.scaling.mscale_all_dim", 1);
  keys.set_number("rope.scaling_beta", 0.1);
  const ModelSpec spec = describe_model(keys, RopePairs::adjacent);
  CHECK(spec.ropes[0].beta_fast == 20);
  CHECK(rope_magnitude(spec.ropes[0]) == doctest::Approx(1));
  CHECK(std::get<AttentionSpec>(spec.layers[0].mixer).query_growth == 0.1F);
}

TEST_CASE("keys that a family does not read have no effect, and are not passed on") {
  ModelKeys keys = keys_with(R"("moe_intermediate_size": 32)");
  keys.set_count("vision.block_count", 24);
  keys.set_text("rope.scaling.type", "default");
  CHECK(std::get<MlpSpec>(describe_model(keys, RopePairs::halves).layers[0].feed_forward).width == 96);
  CHECK_FALSE(keys.has("vision.block_count"));
  CHECK(keys.text("rope.scaling.type", "") == "none");
}

// The counts are those of the published checkpoints.
TEST_CASE("the tensor table has every parameter of the real models") {
  CHECK(parameters_of(spec_with(R"("model_type": "smollm3", "hidden_size": 2048, "intermediate_size": 11008,
      "num_hidden_layers": 36, "num_attention_heads": 16, "num_key_value_heads": 4, "vocab_size": 128256)")) ==
        3'075'098'624);
  CHECK(parameters_of(spec_with(R"("model_type": "granitemoe", "hidden_size": 1024, "intermediate_size": 512,
      "num_hidden_layers": 24, "num_attention_heads": 16, "num_key_value_heads": 8, "vocab_size": 49155,
      "num_local_experts": 32, "num_experts_per_tok": 8)")) == 1'334'628'352);
}

}  // namespace
}  // namespace bramble
