// POST /v1/embeddings, and /v1/rerank as Jina and llama-server have it
#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/embed/embedder.h"
#include "server/api/openai/routes.h"

namespace bramble::openai {
namespace {

// Its tokens are copied for each document.
constexpr size_t max_query_bytes = 16 << 10;

// Of the floats as they lie in memory, which is little-endian on every machine that Bramble runs on.
std::string base64_of(std::span<const float> numbers) {
  std::string text(4 * ((numbers.size_bytes() + 2) / 3) + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(numbers.data()),
                              static_cast<int>(numbers.size_bytes())));
  return text;
}

Json answer_around(const HostedModel& model, size_t tokens) {
  return {{"object", "list"},
          {"model", model.description.name},
          {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}};
}

// LangChain sends the ids of OpenAI's tokenizer unless told not to, and their vectors would be nonsense.
void require_own_token_ids(const ParsedRequest& parsed, const Field& input) {
  if (parsed.body["model"].string_or("") == parsed.model.description.name) return;
  input.must_be(
      fmt::format("text, unless model is \"{}\" and the token ids are that model's; in LangChain, set "
                  "check_embedding_ctx_length=False",
                  parsed.model.description.name));
}

}  // namespace

Embedding read_embeddings(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  const Field input = body["input"];
  const Json& given = input.json();
  if (!given.is_string() && (!given.is_array() || given.empty())) {
    input.must_be("a string, an array of tokens, or an array of either");
  }
  const bool is_base64 = body["encoding_format"] && body["encoding_format"].one_of({"float", "base64"}) == 1;
  const VectorForm form(parsed, normalizes_vectors(parsed.model.description));
  PassageList passages(parsed.model, body["truncate"].boolean_or(false));
  for (const Field& one :
       given.is_array() && !given[0].is_number() ? input.items(max_passages) : std::vector{input}) {
    if (one.json().is_array()) require_own_token_ids(parsed, one);
    one.json().is_array() ? passages.add_tokens(one) : passages.add_text(one);
  }
  return {passages.take(), [form, is_base64, around = answer_around(parsed.model, passages.tokens())](
                               std::span<const float> values) {
            Json answer = around;
            Json& data = answer["data"] = Json::array();
            for (const std::vector<float>& vector : form.finish(values)) {
              data.push_back({{"object", "embedding"},
                              {"index", data.size()},
                              {"embedding", is_base64 ? Json(base64_of(vector)) : numbers_json(vector)}});
            }
            return print_json(answer);
          }};
}

Embedding read_rerank(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  const std::string query = body["query"].string();
  if (query.size() > max_query_bytes) body["query"].must_be(fmt::format("at most {} bytes", max_query_bytes));
  const size_t most = body["top_n"] ? body["top_n"].integer(1) : SIZE_MAX;
  const bool returns_documents = body["return_documents"].boolean_or(false);
  PassageList passages(parsed.model, body["truncate"].boolean_or(false));
  const Passage question = parsed.model.passages.value().from_text(query);
  std::vector<std::string> texts;
  for (const Field& document : body["documents"].items(max_passages)) {
    const Field text = document.json().is_object() ? document["text"] : document;
    passages.add_pair(question, text);
    if (returns_documents) texts.push_back(text.string());
  }
  const ScoreActivation activation = score_activation(parsed.model.description);
  return {passages.take(),
          [=, around = answer_around(parsed.model, passages.tokens())](std::span<const float> scores) {
            std::vector<std::pair<float, size_t>> order(scores.size());
            for (size_t index = 0; index < scores.size(); ++index) order[index] = {-scores[index], index};
            std::ranges::sort(order);
            Json answer = around;
            Json& results = answer["results"] = Json::array();
            for (const auto& [negated, index] : std::span(order).first(std::min(most, order.size()))) {
              results.push_back({{"index", index}, {"relevance_score", finish_score(-negated, activation)}});
              if (returns_documents) results.back()["document"] = {{"text", texts[index]}};
            }
            return print_json(answer);
          }};
}

}  // namespace bramble::openai
