// The way of a request for vectors or scores, in any API: it is read, queued, and answered whole.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "server/api/parsed_request.h"

namespace bramble {

class Call;
class Service;

constexpr size_t max_passages = 2048;

// Gathers a request's passages. Its methods throw an ApiError that names `source`.
class PassageList {
 public:
  // A passage that is longer than the model's context is cut, or else refused.
  PassageList(const HostedModel& model, bool cuts)
      : model_(model), maker_(model.passages.value()), cuts_(cuts) {}

  void add_text(const Field& source);
  void add_tokens(const Field& source);
  void add_pair(const Passage& query, const Field& source);

  size_t tokens() const { return tokens_; }
  std::vector<Passage> take() { return std::move(passages_); }

 private:
  void add(const Field& source, const std::function<Passage()>& make);

  const HostedModel& model_;
  const PassageMaker& maker_;
  bool cuts_;
  std::vector<Passage> passages_;
  size_t tokens_ = 0;
};

// Turns the pooled vectors into those that a client gets.
struct VectorForm {
  // Reads `dimensions`. Throws ApiError.
  VectorForm(const ParsedRequest& parsed, bool normalize);

  std::vector<std::vector<float>> finish(std::span<const float> values) const;

  size_t size;
  size_t dimensions;
  bool normalizes;
};

// Already `printed`, with the fewest digits that read back to the same bits.
Json numbers_json(std::span<const float> numbers);

struct Embedding {
  std::vector<Passage> passages;
  // From finite values, as Embedder::embed gives them, to the answer's body. It outlives the request's JSON.
  std::function<std::string(std::span<const float> values)> present;
};

using EmbeddingReader = Embedding (*)(const ParsedRequest&);

void answer_with_embedding(Call& call, Service& service, ModelKind kind, EmbeddingReader read);

}  // namespace bramble
