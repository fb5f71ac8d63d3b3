#include "engine/text/grammar/grammar.h"

#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <set>

#include "engine/text/grammar/constraint.h"
#include "engine/text/grammar/json_schema.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Rule = GrammarBuilder::Rule;
using TokenSet = std::set<Token>;

// A token below 256 is that byte.
enum : Token { word_ab = 256, spaced_a, second_a, calls, hidden, stop, unused, beyond_tokenizer };

const TokenTrie& byte_trie() {
  static const TokenTrie trie = [] {
    Vocabulary vocabulary{.algorithm = TokenizerAlgorithm::scored_bytes, .end_tokens = {stop}};
    for (int byte = 0; byte < 256; ++byte) vocabulary.tokens.emplace_back(1, static_cast<char>(byte));
    vocabulary.tokens.insert(vocabulary.tokens.end(), {"ab", " a", "a", "[CALLS]", "<s>", "</s>", "pad"});
    vocabulary.kinds.assign(calls, TokenKind::normal);
    vocabulary.kinds.resize(unused, TokenKind::control);
    vocabulary.kinds.push_back(TokenKind::unused);
    vocabulary.scores.resize(vocabulary.tokens.size());
    return TokenTrie(Tokenizer(vocabulary), beyond_tokenizer + 100);
  }();
  return trie;
}

TokenSet allowed_by(Constraint& constraint) {
  const Constraint::Allowed allowed = constraint.allowed();
  TokenSet tokens;
  for (size_t token = 0; token < allowed.bits.size() * 64; ++token) {
    if ((allowed.bits[token / 64] >> token % 64 & 1) != 0) tokens.insert(static_cast<Token>(token));
  }
  CHECK(allowed.count == tokens.size());
  return tokens;
}

bool feed(Constraint& constraint, std::string_view text) {
  for (const char symbol : text) {
    const auto byte = static_cast<uint8_t>(symbol);
    if ((constraint.allowed().bits[byte / 64] >> byte % 64 & 1) == 0) return false;
    constraint.accept(byte);
  }
  return true;
}

bool matches(GrammarBuilder& builder, Rule rule, std::string_view text) {
  Constraint constraint(builder.build(rule), byte_trie(), {}, false);
  return feed(constraint, text) && constraint.is_complete();
}

bool fits(const char* schema, std::string_view text, SchemaUse use = SchemaUse::strict) {
  GrammarBuilder builder;
  return matches(builder, json_schema_rule(builder, Json::parse(schema), use), text);
}

std::string refusal_of(const Json& schema) {
  GrammarBuilder builder;
  try {
    json_schema_rule(builder, schema, SchemaUse::strict);
  } catch (const GrammarError& error) {
    return error.what();
  }
  return "";
}

void check_refusal(const Json& schema, const std::string& expected) {
  const std::string refusal = refusal_of(schema);
  CHECK_MESSAGE(refusal.find(expected) != std::string::npos, refusal, " should have said: ", expected);
}

}  // namespace

TEST_CASE("grammar: rules for free text agree with searching the text") {
  GrammarBuilder builder;
  const Rule through = builder.text_through({"aab"}, 0);
  const Rule without = builder.text_without({"aab"});
  const Rule not_starting = builder.text_without({}, {"b", "aab"});
  const Rule through_but = builder.text_through({"aab"}, 0, {"b", "ba"});
  const Rule without_but = builder.text_without({"aab"}, {"ba", "b"});
  std::vector<std::string> texts{""};
  for (size_t index = 0; texts[index].size() < 5; ++index) {
    for (const char byte : {'a', 'b', ' '}) texts.push_back(texts[index] + byte);
  }
  for (const std::string& text : texts) {
    CAPTURE(text);
    const size_t found = text.find("aab");
    const std::string trimmed = text.substr(std::min(text.find_first_not_of(' '), text.size()));
    CHECK(matches(builder, through, text) == (found != std::string::npos && found + 3 == text.size()));
    CHECK(matches(builder, without, text) == (found == std::string::npos));
    CHECK(matches(builder, not_starting, text) == (!trimmed.starts_with("b") && !trimmed.starts_with("aab")));
    CHECK(matches(builder, through_but, text) ==
          (matches(builder, through, text) && !trimmed.starts_with("b")));
    CHECK(matches(builder, without_but, text) == (found == std::string::npos && !trimmed.starts_with("b")));
  }
}

TEST_CASE("grammar: repeats count, also what may be empty, and whitespace ends") {
  GrammarBuilder builder;
  const Rule letter = builder.literal("a");
  for (size_t count = 0; count < 6; ++count) {
    const std::string text(count, 'a');
    CHECK(matches(builder, builder.repeat(letter, 2, 4), text) == (count >= 2 && count <= 4));
    CHECK(matches(builder, builder.repeat(builder.optional(letter), 2, 4), text) == (count <= 4));
    CHECK(matches(builder, builder.repeat(builder.optional(letter), 2, GrammarBuilder::unbounded), text));
    CHECK(matches(builder, builder.literal(""), text) == (count == 0));
  }
  CHECK(matches(builder, builder.whitespace(), " \n\n" + std::string(64, '\t')));
  for (const std::string& text : {std::string("  "), std::string("\n\n\n"), "\n" + std::string(65, ' ')}) {
    CHECK_FALSE(matches(builder, builder.whitespace(), text));
  }
  CHECK_THROWS_AS(builder.build(builder.choice({})), GrammarError);
}

TEST_CASE("grammar: control tokens are allowed if visible, and end tokens once the text is complete") {
  GrammarBuilder builder;
  const Rule rule = builder.choice({builder.literal("[CALLS]"), builder.literal("<s>"), builder.literal("ab"),
                                    builder.literal("</s>"), builder.literal("pad")});
  Constraint constraint(builder.build(rule), byte_trie(), {calls}, false);
  CHECK(allowed_by(constraint) == TokenSet{'[', '<', 'a', 'p', word_ab, second_a, calls});
  for (const Token token : TokenSet{'b', hidden, stop, unused, beyond_tokenizer, -1}) {
    CHECK_THROWS_AS(constraint.accept(token), std::logic_error);
  }
  constraint.accept(calls);
  CHECK(constraint.is_complete());
  CHECK(allowed_by(constraint) == TokenSet{stop});
}

TEST_CASE("grammar: only the first token's space is dropped") {
  GrammarBuilder builder;
  Constraint constraint(builder.build(builder.literal("aa")), byte_trie(), {}, true);
  CHECK(allowed_by(constraint) == TokenSet{' ', 'a', spaced_a, second_a});
  CHECK(constraint.forced_text(9) == "aa");
  SUBCASE("alone") {
    constraint.accept(' ');
  }
  SUBCASE("in a word") {
    constraint.accept(spaced_a);
  }
  CHECK(allowed_by(constraint) == TokenSet{'a', second_a});
}

TEST_CASE("grammar: forced text stops at a choice, and moves nothing") {
  GrammarBuilder builder;
  const Json schema = Json::parse(R"({"properties": {"name": {}}, "required": ["name"]})");
  Constraint constraint(builder.build(json_schema_rule(builder, schema, SchemaUse::strict)), byte_trie(), {},
                        false);
  CHECK(constraint.forced_text(99) == "{");
  REQUIRE(feed(constraint, "{\""));
  CHECK(constraint.forced_text(2) == "na");
  CHECK(constraint.forced_text(99) == "name\":");
  CHECK(allowed_by(constraint) == TokenSet{'n'});
}

TEST_CASE("grammar: a mark outlasts more states than are remembered") {
  GrammarBuilder builder;
  const Rule many = builder.repeat(builder.literal("a"), 20'000, 20'000);
  Constraint constraint(builder.build(builder.sequence({builder.literal("xy"), many})), byte_trie(), {},
                        false);
  constraint.accept('x');
  constraint.mark();
  constraint.accept('y');
  for (int count = 0; count < 20'000; ++count) constraint.accept('a');
  CHECK(constraint.is_complete());
  constraint.return_to_mark();
  CHECK(!constraint.is_complete());
  CHECK(allowed_by(constraint) == TokenSet{'y'});
}

TEST_CASE("grammar: strings are valid Unicode, and numbers finite") {
  for (const char* text : {"\"\xC2\x80\"", "\"\xED\x9F\xBF\"", "\"\xF4\x8F\xBF\xBF\"", R"("\ud83d\uDE00")",
                           R"("\u00e9")", R"("\/")", "-0.5E+99"}) {
    CHECK_MESSAGE(fits(R"({"type": ["string", "number"], "maxLength": 1})", text), text);
  }
  for (const char* text :
       {"\"\xC0\x80\"", "\"\xE0\x9F\xBF\"", "\"\xED\xA0\x80\"", "\"\xF4\x90\x80\x80\"", "\"\xC3\"", "\"\t\"",
        R"("\ud83d")", R"("\ude00")", R"("\x")", "1e999", "01", "1.", "[1,]"}) {
    CHECK_MESSAGE(!fits("{}", text), text);
  }
}

TEST_CASE("grammar: nesting stops while the value can still be finished") {
  CHECK(fits("{}", std::string(64, '[') + std::string(64, ']')));
  CHECK_FALSE(fits("{}", std::string(65, '[') + std::string(65, ']')));

  // Each array needs one more inside it, so the 64th could not be closed.
  const Json schema = Json::parse(R"({"anyOf": [{"type": "null"},
      {"type": "array", "prefixItems": [{"$ref": "#"}, {"const": []}], "minItems": 2}]})");
  GrammarBuilder builder;
  Constraint constraint(builder.build(json_schema_rule(builder, schema, SchemaUse::strict)), byte_trie(), {},
                        false);
  REQUIRE(feed(constraint, std::string(63, '[')));
  CHECK(allowed_by(constraint) == TokenSet{'\n', ' ', 'n'});
}

TEST_CASE("grammar: older drafts' keywords mean what they did") {
  const char* flagged = R"({"type": "integer", "minimum": 1, "exclusiveMinimum": true})";
  CHECK(fits(flagged, "2"));
  CHECK_FALSE(fits(flagged, "1"));
  const char* tuple = R"({"items": [{"type": "null"}], "additionalItems": {"const": 1}})";
  CHECK(fits(tuple, "[null, 1, 1]"));
  CHECK_FALSE(fits(tuple, "[null, null]"));
}

TEST_CASE("grammar: what is not enforced is refused by name and place, or ignored in a guide") {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"properties": {"a/b": {"not": {"const": 1}}}})", R"("not" at #/properties/a~1b is not supported)"},
      {R"({"anyOf": [{}, {"if": {}}]})", R"("if" at #/anyOf/1 )"},
      {R"({"$ref": "#/$defs/a", "$defs": {"a": {"uniqueItems": true}}})", R"("uniqueItems" at #/$defs/a )"},
      {R"({"items": {"multipleOf": 0.1}})", R"("multipleOf" at #/items )"},
      {R"({"multipleOf": 999, "maximum": 1e200})", R"("multipleOf" at # is too large)"},
      {R"({"patternProperties": {}})", R"("patternProperties" at # )"},
      {R"({"minProperties": 2})", R"("minProperties" at # )"},
      {R"({"properties": {"a": {}, "b": {}}, "maxProperties": 1})", R"("maxProperties" at # )"},
      {R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", R"("oneOf" at # )"},
      {R"({"oneOf": [{"const": 1}, {"const": 1.0}]})", R"("oneOf" at # )"},
      {R"({"enum": [[1]], "minItems": 2})", R"("minItems" at # cannot be combined)"},
      {R"({"format": "iri"})", R"("format" at # is "iri")"},
      {R"({"pattern": "(a)\\1"})", R"("pattern" at # uses a backreference)"},
      {R"({"pattern": "a(?=b)c"})", "uses a lookahead"},
      {R"({"pattern": "\\p{L}"})", "uses a Unicode property"},
      {R"({"pattern": "[a"})", "is not a valid regular expression"},
      {R"({"pattern": "a.{40}$"})", R"("pattern" at # is too complex)"},
      {R"({"pattern": "((a{99}){99}){99}"})", R"("pattern" at # is too complex)"},
      {R"({"$ref": "other.json"})", R"("$ref" at # must be)"},
      {R"({"$ref": "#/$defs/missing"})", R"("$ref" at # must be)"},
      {R"({"anyOf": [{"type": "null"}, {"$ref": "#"}]})", R"("$ref" at #/anyOf/1 leads back)"},
      {R"({"type": "int"})", R"("type" at # must name)"},
      {R"({"maxLength": -1})", R"("maxLength" at # must be a whole number)"},
      {R"({"properties": {"a": 1}})", "the schema at #/properties/a must be an object"},
      {R"({"properties": {"a": {"$ref": "#"}}, "required": ["a"]})", "recurses endlessly"},
      {R"({"items": {"minimum": 2, "maximum": 1}, "minItems": 1})", "no value fits the schema at #/items"},
      {R"({"required": ["a"], "additionalProperties": false})", "no value fits the schema at #"},
      {"false", "no value fits the schema at #"},
  };
  for (const auto& [schema, expected] : cases) {
    check_refusal(Json::parse(schema), expected);
    GrammarBuilder builder;
    CHECK(builder.is_possible(json_schema_rule(builder, Json::parse(schema), SchemaUse::guide)));
  }
  CHECK(refusal_of(Json::parse(R"({"title": "", "x-not": 1, "format": "password", "uniqueItems": false})"))
            .empty());
}

TEST_CASE("grammar: a guide keeps what it can enforce") {
  const char* schema = R"({"items": {"oneOf": [{"type": "integer"}, {"minimum": 0}]}, "uniqueItems": true})";
  CHECK(fits(schema, "[1, 1, 0.5]", SchemaUse::guide));
  CHECK_FALSE(fits(schema, "[-0.5]", SchemaUse::guide));
}

TEST_CASE("grammar: a guide's names are forced text once they are certain") {
  GrammarBuilder builder;
  const Json schema = Json::parse(R"({"properties": {"colour": {"const": 1}, "count": {"const": 2},
      "name": {"const": "lamp"}}, "required": ["name"]})");
  Constraint constraint(builder.build(json_schema_rule(builder, schema, SchemaUse::guide)), byte_trie(), {},
                        false);
  REQUIRE(feed(constraint, R"({"c)"));
  CHECK(constraint.forced_text(99) == "o");
  REQUIRE(feed(constraint, R"(ount": 2, "c)"));
  CHECK(constraint.forced_text(99) == R"(olour":)");
  REQUIRE(feed(constraint, R"(olour": 1)"));
  CHECK(constraint.forced_text(99) == ",");
  REQUIRE(feed(constraint, R"(, ")"));
  CHECK(constraint.forced_text(99) == R"(name":)");
  REQUIRE(feed(constraint, R"(name": "lamp")"));
  CHECK(allowed_by(constraint) == TokenSet{'\n', ' ', '}'});
}

TEST_CASE("grammar: at the deepest level, a guide offers no name whose value would nest") {
  GrammarBuilder builder;
  const Json schema = Json::parse(R"({"properties": {"a": {"$ref": "#"}, "b": {"const": 1}}})");
  Constraint constraint(builder.build(json_schema_rule(builder, schema, SchemaUse::guide)), byte_trie(), {},
                        false);
  for (int level = 0; level < 63; ++level) REQUIRE(feed(constraint, R"({"a":)"));
  REQUIRE(feed(constraint, R"({")"));
  CHECK(allowed_by(constraint) == TokenSet{'b'});
  REQUIRE(feed(constraint, R"(b":1)"));
  CHECK(allowed_by(constraint) == TokenSet{'\n', ' ', '}'});
}

TEST_CASE("grammar: a failed attempt leaves no rule behind") {
  GrammarBuilder builder;
  const Rule before = builder.literal("ab");
  CHECK_FALSE(builder.attempt({0.001, 1}, [&] {
    builder.is_possible(builder.sequence({builder.whitespace(), builder.literal("c")}));
    builder.literal(std::string(20'000, 'x'));
    return true;
  }));
  const Rule rule =
      builder.sequence({before, builder.literal("cd"), builder.literal("c"), builder.whitespace()});
  CHECK(matches(builder, rule, "abcdc\n "));
  CHECK(builder.build(rule)->text == "abcd");
}

TEST_CASE("grammar: schemas past the limits are refused") {
  check_refusal({{"enum", std::vector<int>(10'001)}}, "#/enum has more than 10000 entries");
  Json deep = Json::object();
  for (int level = 0; level < 300; ++level) deep = {{"items", std::move(deep)}};
  check_refusal(deep, "more than 256 levels deep");
  const Json either = Json::parse(R"({"anyOf": [{"minimum": 1}, {"maximum": 9}]})");
  check_refusal({{"allOf", std::vector<Json>(40, either)}}, "more than 2000 alternatives");
}

TEST_CASE("grammar: 128 tools share a builder") {
  GrammarBuilder builder;
  std::vector<Rule> tools;
  for (int tool = 0; tool < 128; ++tool) {
    Json schema =
        Json::parse(R"({"properties": {"when": {"format": "date-time"}, "who": {"format": "email"}}})");
    schema["properties"]["count"] = {{"type", "integer"}, {"maximum", tool}};
    tools.push_back(builder.sequence(
        {builder.literal(std::to_string(tool)), json_schema_rule(builder, schema, SchemaUse::strict)}));
  }
  CHECK(matches(builder, builder.choice(tools), R"(127{"who": "a@b.org", "count": 100})"));
  CHECK_FALSE(matches(builder, builder.choice(tools), R"(99{"count": 100})"));
}

}  // namespace bramble
