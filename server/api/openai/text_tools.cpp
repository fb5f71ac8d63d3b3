// POST /apply-template, /tokenize and /detokenize, as llama-server has them
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "engine/text/utf8.h"
#include "server/api/openai/chat_fields.h"
#include "server/api/openai/messages.h"
#include "server/api/openai/routes.h"

namespace bramble::openai {
namespace {

// Part of a character cannot be a JSON string.
Json piece_json(std::string_view piece) {
  return is_valid_utf8(piece) ? Json(piece) : Json(std::vector<uint8_t>(piece.begin(), piece.end()));
}

}  // namespace

std::string apply_template(const ParsedRequest& parsed) {
  Chat chat = read_messages(parsed);
  CallForms unused;
  read_chat_fields(parsed.body, chat, unused);
  return print_json({{"prompt", chat_prompt(std::move(chat), parsed).text()}});
}

std::string tokenize(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  const Tokenizer& tokenizer = parsed.model.tokenizer;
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

std::string detokenize(const ParsedRequest& parsed) {
  const size_t vocab_size = parsed.model.description.spec.vocab_size;  // may be more than the tokenizer's
  std::vector<Token> tokens;
  for (const Field& token : parsed.body["tokens"].items()) {
    tokens.push_back(static_cast<Token>(token.integer(0, static_cast<int64_t>(vocab_size) - 1)));
  }
  return print_json({{"content", repair_utf8(parsed.model.tokenizer.decode(tokens))}});
}

}  // namespace bramble::openai
