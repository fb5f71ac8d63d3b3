#include "server/api/embedding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/embed/embedder.h"
#include "server/api/api_error.h"
#include "server/api/model_choice.h"
#include "server/api/sampling_fields.h"
#include "server/api/service.h"
#include "server/http/call.h"

namespace bramble {

void PassageList::add_text(const Field& source) {
  add(source, [&] { return maker_.from_text(source.string()); });
}

void PassageList::add_tokens(const Field& source) {
  add(source, [&] { return maker_.from_tokens(read_token_ids(source)); });
}

void PassageList::add_pair(const Passage& query, const Field& source) {
  add(source, [&] { return maker_.from_pair(query, source.string()); });
}

void PassageList::add(const Field& source, const std::function<Passage()>& make) try {
  Passage passage = make();
  const size_t most = model_.context;
  if (cuts_) maker_.cut(passage, most);
  if (passage.tokens.size() > most) {
    throw ApiError(
        400,
        fmt::format(R"({} has {} tokens{}, but {} takes at most {}; split it, or send "truncate": true)",
                    source.name(), passage.tokens.size(), passage.document_start > 0 ? " with the query" : "",
                    model_.description.name, most),
        source.name(), "context_length_exceeded");
  }
  passage.tokens.shrink_to_fit();
  tokens_ += passage.tokens.size();
  passages_.push_back(std::move(passage));
} catch (const std::invalid_argument& error) {
  throw ApiError(400, fmt::format("{}: {}", source.name(), error.what()), source.name());
}

VectorForm::VectorForm(const ParsedRequest& parsed, bool normalize)
    : size(output_size(parsed.model.description)),
      dimensions(parsed.body["dimensions"] ? parsed.body["dimensions"].integer(1, static_cast<int64_t>(size))
                                           : size),
      normalizes(normalize) {}

std::vector<std::vector<float>> VectorForm::finish(std::span<const float> values) const {
  std::vector<std::vector<float>> vectors;
  for (; !values.empty(); values = values.subspan(size)) {
    vectors.push_back(finish_vector(values.first(size), dimensions, normalizes));
  }
  return vectors;
}

Json numbers_json(std::span<const float> numbers) {
  const std::string text = fmt::format("[{}]", fmt::join(numbers, ","));
  return Json::binary(std::vector<uint8_t>(text.begin(), text.end()));
}

void answer_with_embedding(Call& call, Service& service, ModelKind kind, EmbeddingReader read) {
  Embedding embedding;
  std::optional<Reply> reply;
  size_t count = 0;
  size_t tokens = 0;
  with_parsed_body(call, service, {kind},
                   [&](const ParsedRequest& parsed, const std::shared_ptr<Engine>& engine) {
                     embedding = read(parsed);
                     count = embedding.passages.size();
                     for (const Passage& passage : embedding.passages) tokens += passage.tokens.size();
                     reply.emplace(engine->submit(parsed.model, std::move(embedding.passages)));
                   });
  const std::vector<float> values = await_values(std::move(reply.value()), call, service);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw ApiError(
        500,
        "the model computed a number that is not finite; its weights are probably damaged, so fetch "
        "or convert the model again");
  }
  service.metrics().record_embedded(tokens);
  call.note(fmt::format("{} passage{} of {} tokens", count, count == 1 ? "" : "s", tokens));
  call.answer(embedding.present(values));
}

}  // namespace bramble
