#include "server/api/openai/text_tools.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "engine/text/utf8.h"
#include "server/api/openai/chat_fields.h"
#include "server/api/openai/messages.h"

namespace bramble {
namespace {

// Part of a character cannot be a JSON string.
Json piece_json(std::string_view piece) {
  return is_valid_utf8(piece) ? Json(piece) : Json(std::vector<uint8_t>(piece.begin(), piece.end()));
}

}  // namespace

std::string answer_apply_template(std::string_view text, const ChatFormat& format) {
  JsonParser parser;
  const Json json = parser.parse_body(text);
  const Field body(json);
  return print_json({{"prompt", read_chat_prompt(body, read_messages(body["messages"], parser), format)}});
}

std::string answer_tokenize(std::string_view text, const Tokenizer& tokenizer) {
  const Json json = parse_json(text);
  const Field body(json);
  const SpecialTokens special =
      body["parse_special"].boolean_or(true) ? SpecialTokens::parse : SpecialTokens::as_text;
  std::vector<Token> tokens = tokenizer.encode(body["content"].string(), special);
  if (body["add_special"].boolean_or(false)) tokenizer.add_bos(tokens);
  const Field with_pieces = body["with_pieces"];
  // A tree of millions of tokens would take many times the memory of their text.
  if (!with_pieces.boolean_or(false)) return fmt::format(R"({{"tokens":[{}]}})", fmt::join(tokens, ","));
  if (tokens.size() > max_json_values) {
    with_pieces.must_be(fmt::format("false for a text of more than {} tokens", max_json_values));
  }
  Json pieces = Json::array();
  for (const Token token : tokens) {
    pieces.push_back(printed({{"id", token}, {"piece", piece_json(tokenizer.piece(token))}}));
  }
  return print_json({{"tokens", std::move(pieces)}});
}

std::string answer_detokenize(std::string_view text, const Tokenizer& tokenizer, size_t vocab_size) {
  const Json json = parse_json(text);
  std::vector<Token> tokens;
  for (const Field& token : Field(json)["tokens"].items()) {
    tokens.push_back(static_cast<Token>(token.integer(0, static_cast<int64_t>(vocab_size) - 1)));
  }
  return print_json({{"content", repair_utf8(tokenizer.decode(tokens))}});
}

}  // namespace bramble
