// POST /api/embed, and the older /api/embeddings
#include <chrono>
#include <nlohmann/json.hpp>

#include "server/api/ollama/routes.h"

namespace bramble::ollama {

// This route promises vectors of length 1, whatever the model's files say.
Embedding read_embed_request(const ParsedRequest& parsed) {
  const Field input = parsed.body["input"];
  const VectorForm form(parsed, true);
  PassageList passages(parsed.model, parsed.body["truncate"].boolean_or(true));
  if (input && !is_empty_string(input)) {
    for (const Field& text : input.json().is_array() ? input.items(max_passages) : std::vector{input}) {
      passages.add_text(text);
    }
  }
  return {passages.take(), [form, name = parsed.model.description.name, tokens = passages.tokens(),
                            start = std::chrono::steady_clock::now()](std::span<const float> values) {
            const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
            Json answer{{"model", name}, {"total_duration", taken.count()}, {"prompt_eval_count", tokens}};
            Json& vectors = answer["embeddings"] = Json::array();
            for (const std::vector<float>& vector : form.finish(values)) {
              vectors.push_back(numbers_json(vector));
            }
            return print_json(answer);
          }};
}

Embedding read_embeddings_request(const ParsedRequest& parsed) {
  const VectorForm form(parsed, normalizes_vectors(parsed.model.description));
  PassageList passages(parsed.model, true);
  if (!parsed.body["prompt"].string_or("").empty()) passages.add_text(parsed.body["prompt"]);
  return {passages.take(), [form](std::span<const float> values) {
            return print_json({{"embedding", numbers_json(values.empty() ? std::vector<float>()
                                                                         : form.finish(values)[0])}});
          }};
}

}  // namespace bramble::ollama
