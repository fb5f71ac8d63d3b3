#include <nlohmann/json.hpp>
#include <random>
#include <string>

#include "engine/text/chat/chat_format.h"
#include "engine/text/chat/conversation.h"
#include "engine/text/chat/reply_parser.h"
#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/recognizer.h"
#include "engine/text/utf8.h"
#include "tests/fuzz/targets.h"
#include "tests/generate/byte_vocabulary.h"

namespace bramble::fuzz {
namespace {

using Document = nlohmann::ordered_json;

constexpr const char* sample_chat =
    R"([{"role": "system", "content": " Be brief. "}, {"role": "user", "content": "Caf\u00e9?"},
  {"role": "assistant", "content": "", "tool_calls": [{"id": "123456789", "type": "function",
    "function": {"name": "f", "arguments": {"n": -1.5, "on": [true, null]}}}]},
  {"role": "tool", "tool_call_id": "123456789", "content": "7"}])";
constexpr const char* sample_tools =
    R"([{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}])";

// Writes as a model that knows nothing would. A text that ends must be JSON, and none may get stuck.
void walk(Recognizer& recognizer, std::minstd_rand& random) {
  std::string text;
  for (Recognizer::State state = recognizer.start(); text.size() < 200;) {
    const Recognizer::Outlook outlook = recognizer.outlook(state);
    expect(outlook.is_complete || outlook.bytes.any(), "each text can go on");
    if (outlook.is_complete) expect(Document::accept(text), "each complete text is JSON");
    if (outlook.bytes.none()) return;
    size_t byte = random() % 4 == 0 ? "\"]},"[random() % 4] : random() % 256;
    while (!outlook.bytes[byte]) byte = (byte + 1) % 256;
    if (recognizer.is_full()) recognizer.forget_all_but({&state, 1});
    state = recognizer.learn(state, static_cast<uint8_t>(byte));
    text += static_cast<char>(byte);
  }
}

std::string parse_in_pieces(const ReplyFormat& format, std::string_view text, size_t piece_size) {
  ReplyParser parser(format);
  ReplyText sum;
  for (; text.size() > piece_size; text.remove_prefix(piece_size)) {
    sum.append(parser.push(text.substr(0, piece_size)));
  }
  sum.append(parser.finish(text));
  std::string result = sum.reasoning + '|' + sum.content;
  for (const CallDelta& call : sum.calls) {
    result += '|' + std::to_string(call.index) + call.name + call.arguments;
  }
  return result;
}

}  // namespace

bool jinja(std::string_view input) try {
  static const Vocabulary vocabulary = byte_vocabulary();
  static const Conversation conversation{Document::parse(sample_chat), Document::parse(sample_tools)};
  ChatFormat(ChatTemplate(input, vocabulary), vocabulary).render(conversation);
  return true;
} catch (const TemplateError&) {
  return false;
}

bool schema(std::string_view input) try {
  const SchemaUse use = take_byte(input) % 2 == 0 ? SchemaUse::strict : SchemaUse::guide;
  // A request's depth is limited before its schema is read.
  if (std::ranges::count(input, '[') + std::ranges::count(input, '{') > 200) return false;
  const Document document = Document::parse(input, nullptr, false);
  if (document.is_discarded()) return false;
  GrammarBuilder builder;
  Recognizer recognizer(builder.build(json_schema_rule(builder, document, use)));
  std::minstd_rand random(input.size());
  for (int attempt = 0; attempt < 2; ++attempt) walk(recognizer, random);
  return true;
} catch (const GrammarError&) {
  return false;
}

bool reply(std::string_view input) {
  const unsigned choice = take_byte(input);
  ReplyFormat format{.reasoning = static_cast<Reasoning>(choice % 3),
                     .syntax = static_cast<ToolSyntax>(choice / 3 % 3),
                     .is_json = choice / 9 % 2 == 1};
  if (choice / 18 % 2 == 0) format.tools = {"f", "go"};
  const std::string text = repair_utf8(input);
  expect(parse_in_pieces(format, text, 1 + choice / 36) == parse_in_pieces(format, text, text.size()),
         "a reply is the same however it is cut");
  return true;
}

}  // namespace bramble::fuzz
