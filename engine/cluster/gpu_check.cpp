#include "engine/cluster/gpu_check.h"

#include "engine/cluster/deployment.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/formats/shapes.h"
#include "engine/formats/synthetic.h"
#include "engine/gpu/self_check.h"

namespace bramble {
namespace {

// Its rows are longer than any shader takes in at once, and its batch has enough tokens to be grouped by
// expert.
constexpr KnownShape tiny_mixture{.architecture = "qwen3moe",
                                  .width = 2080,
                                  .ffn_width = 32,
                                  .layers = 1,
                                  .heads = 2,
                                  .kv_heads = 1,
                                  .head_size = 32,
                                  .vocab_size = 61,
                                  .experts = 4,
                                  .experts_used = 2};

std::vector<std::byte> tiny_logits(WeightType type, KvType kv_type, std::shared_ptr<gpu::Device> device) {
  constexpr size_t batch = 12;
  const ModelDescription model = synthetic_model(keys_of_shape(tiny_mixture), type);
  WorkerGroup group({.threads = 1, .kernels = &scalar_kernels, .gpu = std::move(device)});
  Deployment deployment(group, model,
                        {.context = batch + 1, .batch_size = batch, .kv_type = kv_type, .is_quiet = true});
  deployment.bring_up();
  return logits_of_made_up_text(deployment, 1, batch);
}

}  // namespace

std::vector<Token> made_up_tokens(const Evaluator& model, size_t position, size_t count) {
  std::vector<Token> tokens(count);
  for (size_t i = 0; i < count; ++i) {
    tokens[i] = static_cast<Token>((position + i) * 7919 % model.vocab_size());
  }
  return tokens;
}

std::vector<std::byte> logits_of_made_up_text(Evaluator& model, size_t single_tokens, size_t most_rows,
                                              const std::stop_token& stop) {
  std::vector<std::byte> logits;
  const size_t prompt = model.context() - std::min(model.context() / 2, single_tokens);
  for (size_t position = 0; position < model.context() && !stop.stop_requested();) {
    const size_t count = position < prompt ? std::min(model.batch_size(), prompt - position) : 1;
    const auto rows =
        std::as_bytes(model.evaluate(made_up_tokens(model, position, count), std::min(count, most_rows), 0));
    logits.insert(logits.end(), rows.begin(), rows.end());
    position += count;
  }
  return logits;
}

void check_tiny_model(const std::shared_ptr<gpu::Device>& device) {
  for (const auto& [type, kv_type] :
       {std::pair(WeightType::q4_0, KvType::f16), {WeightType::f16, KvType::q8}}) {
    if (tiny_logits(type, kv_type, device) != tiny_logits(type, kv_type, nullptr)) {
      gpu::refuse_device(*device, "the logits of a small model");
    }
  }
}

}  // namespace bramble
