#include "server/openai/text_tools.h"

#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "engine/text/utf8.h"
#include "server/openai/chat_fields.h"
#include "server/openai/messages.h"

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
  if (!body["with_pieces"].boolean_or(false)) return print_json({{"tokens", tokens}});

  // Printed one by one: as a tree, a long text's pieces would take a hundred times its size.
  std::string pieces;
  for (const Token token : tokens) {
    if (!pieces.empty()) pieces += ',';
    pieces += print_json({{"id", token}, {"piece", piece_json(tokenizer.piece(token))}});
  }
  return R"({"tokens":[)" + std::move(pieces) + "]}";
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
