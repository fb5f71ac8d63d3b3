#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <string>

#include "engine/text/chat/chat_format.h"
#include "engine/text/chat/conversation.h"
#include "engine/text/chat/reply_grammar.h"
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

// A format, and the grammar for it.
struct ReplyCase {
  ReplyFormat format;
  std::shared_ptr<const Grammar> grammar;
};

ReplyCase make_reply_case(const Dialect& dialect, unsigned choice) {
  ReplyFormat format{static_cast<Reasoning>(choice % 3), &dialect, {}, choice / 3 % 2 == 1};
  GrammarBuilder builder;
  ReplyRules rules;
  if (format.is_json) rules.content = json_object_rule(builder);
  if (choice / 6 == 0) {
    add_tool(builder, "f", Document::object(), SchemaUse::strict, format, rules);
    const Document schema = Document::parse(R"({"properties": {"s": {"type": "string", "maxLength": 9},
        "n": {"type": ["array", "string", "null"]}}, "patternProperties": {"^x": {"type": "number"}}})");
    add_tool(builder, "go", schema, SchemaUse::guide, format, rules);
  }
  return {format, reply_grammar(builder, format, rules)};
}

ReplyText parse_in_pieces(const ReplyCase& given, std::string_view text, size_t piece_size) {
  ReplyParser parser(given.format, given.grammar);
  ReplyText sum;
  for (; text.size() > piece_size; text.remove_prefix(piece_size)) {
    sum.append(parser.push(text.substr(0, piece_size)));
  }
  sum.append(parser.finish(text));
  return sum;
}

std::string reply_summary(const ReplyText& sum) {
  std::string result = sum.reasoning + '|' + sum.content;
  for (const CallDelta& call : sum.calls) {
    result += '|' + std::to_string(call.index) + call.name + call.arguments;
  }
  return result;
}

// A byte below 128 picks one. After any other comes a chat template, which may also lead to a generic
// dialect.
const Dialect& take_dialect(std::string_view& input) {
  static const Vocabulary vocabulary = byte_vocabulary();
  const unsigned choice = take_byte(input);
  if (choice < 128) return all_dialects()[choice % all_dialects().size()];
  return *traits_of(ChatTemplate(take_part(input), vocabulary)).dialect;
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

bool schema(std::string_view input) {
  const SchemaUse use = take_byte(input) % 2 == 0 ? SchemaUse::strict : SchemaUse::guide;
  // A request's depth is limited before its schema is read.
  if (std::ranges::count(input, '[') + std::ranges::count(input, '{') > 200) return false;
  const Document document = Document::parse(input, nullptr, false);
  if (document.is_discarded()) return false;
  try {
    GrammarBuilder builder;
    Recognizer recognizer(builder.build(json_schema_rule(builder, document, use)));
    std::minstd_rand random(input.size());
    for (int attempt = 0; attempt < 2; ++attempt) walk(recognizer, random);
    return true;
  } catch (const GrammarError&) {
    expect(use == SchemaUse::strict, "a guide is never refused");
    return false;
  }
}

// The dialect, a byte each for the format and the size of the pieces, then the reply.
bool reply(std::string_view input) try {
  static std::map<std::pair<const Dialect*, unsigned>, ReplyCase> cases;
  const Dialect& dialect = take_dialect(input);
  const unsigned choice = take_byte(input) % 12;
  const size_t piece_size = 1 + take_byte(input) % 8;
  const auto [entry, is_new] = cases.try_emplace({&dialect, choice});
  if (is_new) entry->second = make_reply_case(dialect, choice);
  const ReplyCase& given = entry->second;

  const std::string text = repair_utf8(input);
  const ReplyText whole = parse_in_pieces(given, text, text.size());
  expect(reply_summary(parse_in_pieces(given, text, piece_size)) == reply_summary(whole),
         "a reply is the same however it is cut");
  if (!given.grammar) return true;
  Recognizer recognizer(given.grammar);
  if (!recognizer.outlook(recognizer.after(recognizer.start(), text)).is_complete) return false;
  for (const CallDelta& call : whole.calls) {
    expect(Document::accept(call.arguments), "the arguments that a grammar allows become JSON");
  }
  if (given.format.is_json) {
    expect(Document::accept(whole.content) == whole.calls.empty(), "a reply is JSON or calls");
  }
  return true;
} catch (const TemplateError&) {
  return false;
}

}  // namespace bramble::fuzz
