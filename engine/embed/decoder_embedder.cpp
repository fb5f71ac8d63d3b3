#include "engine/embed/decoder_embedder.h"

#include <algorithm>

#include "engine/model/heads/pooling.h"

namespace bramble {
namespace {

class DecoderEmbedder final : public Embedder {
 public:
  DecoderEmbedder(const ModelDescription& model, Deployment& deployment)
      : pooling_(model.spec.pooling), width_(model.spec.width), deployment_(deployment) {}

  size_t max_tokens() const override { return std::min(pooling_.max_tokens, deployment_.context()); }

  std::optional<std::vector<float>> embed(std::span<const Passage> passages, const GoOn& go_on) override {
    check(passages, deployment_.vocab_size());
    std::vector<float> results(passages.size() * width_);
    deployment_.select(0);
    deployment_.resume(0, 0, 0);
    for (size_t i = 0; i < passages.size(); ++i) {
      const bool is_whole = pool(passages[i].tokens, std::span(results).subspan(i * width_, width_), go_on);
      deployment_.resume(0, 0, 0);
      if (!is_whole) return std::nullopt;
    }
    return results;
  }

 private:
  bool pool(std::span<const Token> tokens, std::span<float> mean, const GoOn& go_on) {
    // No token sees a later one, so those after the last that counts are not run.
    const Range counted = pooled_positions(pooling_.method, tokens.size());
    for (size_t first = 0, end = 0; first < counted.end; first = end) {
      if (go_on && !go_on()) return false;
      end = std::min(counted.end, first + deployment_.batch_size());
      const size_t rows = end - std::clamp(counted.begin, first, end);
      add_to_mean(deployment_.hidden_states(tokens.subspan(first, end - first), rows), counted.size(), mean);
    }
    return true;
  }

  PoolingSpec pooling_;
  size_t width_;
  Deployment& deployment_;
};

}  // namespace

std::unique_ptr<Embedder> make_decoder_embedder(const ModelDescription& model, Deployment& deployment) {
  return std::make_unique<DecoderEmbedder>(model, deployment);
}

}  // namespace bramble
