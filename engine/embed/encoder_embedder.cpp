#include "engine/embed/encoder_embedder.h"

#include "engine/cluster/loading/transfer.h"
#include "engine/model/encoder/encoder.h"

namespace bramble {
namespace {

ModelConfig encoder_config(const ModelDescription& model) {
  ModelConfig config = config_of(model);
  config.context = model.spec.pooling.max_tokens;
  config.batch_size = encoder_batch_size;
  return config;
}

class EncoderEmbedder final : public Embedder {
 public:
  EncoderEmbedder(const ModelDescription& model, const Compute& compute,
                  const std::filesystem::path& cache_dir)
      : model_(model),
        config_(encoder_config(model)),
        mesh_(0, std::vector<net::Link>(1), {}),
        node_{config_, partition_, compute.kernels, compute.pool, mesh_, profile_},
        reader_(model, cache_dir),
        weights_(config_, Slice()) {}

  // Returns false if stopped.
  bool load(const std::stop_token& stop) {
    use_all_threads();
    LoadProgress progress;
    read_slice(reader_, pieces_of(config_, Slice()), weights_, node_.pool, stop, progress);
    if (stop.stop_requested()) return false;
    encoder_.emplace(node_, weights_, model_);
    reader_.finish_reading(node_.pool, stop);
    return !stop.stop_requested();
  }

  size_t max_tokens() const override { return config_.context; }

  std::optional<std::vector<float>> embed(std::span<const Passage> passages, const GoOn& go_on) override {
    check(passages, config_.spec.vocab_size);
    use_all_threads();
    const size_t size = output_size(model_);
    std::vector<float> results(passages.size() * size);
    for (size_t next = 0; next < passages.size();) {
      const std::span out = std::span(results).subspan(next * size);
      Pack pack(config_.spec);
      while (next < passages.size() && pack.add(passages[next].tokens, second_type_from(passages[next]))) {
        ++next;
      }
      if (!encoder_->run(pack, out, go_on)) return std::nullopt;
    }
    return results;
  }

 private:
  // A decoder may have left fewer in use, for steps that wait for memory. Its next step sets them again.
  void use_all_threads() const { node_.pool.use(node_.pool.capacity()); }

  size_t second_type_from(const Passage& passage) const {
    const bool has_two = config_.spec.encoder->token_types > 1 && !model_.vocabulary.doubles_separator;
    return has_two && passage.document_start > 0 ? passage.document_start : SIZE_MAX;
  }

  const ModelDescription& model_;
  const ModelConfig config_;
  const Partition partition_{config_.spec, {{1}}};
  net::Mesh mesh_;
  Profile profile_{mesh_.clock()};
  const Node node_;
  ModelReader reader_;  // pins the files, also for the encoder's own reads
  Weights weights_;
  std::optional<Encoder> encoder_;
};

}  // namespace

uint64_t encoder_memory(const ModelDescription& model) {
  constexpr uint64_t bookkeeping = 2 << 20;  // lists, checksums, and what is left of a huge page
  return Weights::bytes_needed(config_of(model), Slice()) + Weights::vector_bytes(model.spec) +
         Encoder::bytes_needed(model) + bookkeeping;
}

std::unique_ptr<Embedder> load_encoder(const ModelDescription& model, const Compute& compute,
                                       const std::filesystem::path& cache_dir, const std::stop_token& stop) {
  auto embedder = std::make_unique<EncoderEmbedder>(model, compute, cache_dir);
  if (!embedder->load(stop)) return nullptr;
  return embedder;
}

}  // namespace bramble
