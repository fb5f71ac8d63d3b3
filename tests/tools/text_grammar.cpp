// Constrained decoding for the Python tests: text_grammar VOCABULARY. Reads an array of jobs, and writes an
// array of results. A job has a `schema`, or none for any object, and may have:
//   guide    true to use the schema as a guide
//   dialect  to make it the schema of a tool `f`, and each reply one call; `replies` then has the arguments
//   walks    how many replies to make from allowed tokens picked at random, from `seed`; gives `replies`
//   audit    true to compare each mask of those with trying every token; gives `audited` and `wrong_masks`
//   texts    to tokenize and feed; gives `accepted` and a call's `arguments` for each, `tokens` and `seconds`
// A refused schema gives `error`.
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>

#include "engine/sources/open_model.h"
#include "engine/text/chat/reply_grammar.h"
#include "engine/text/chat/reply_parser.h"
#include "engine/text/grammar/constraint.h"
#include "engine/text/grammar/json_schema.h"
#include "engine/text/utf8.h"

namespace {

using namespace bramble;
using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

constexpr size_t max_walk_tokens = 3000;

bool has(Constraint::Allowed allowed, size_t token) {
  return (allowed.bits[token / 64] >> token % 64 & 1) != 0;
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class Job {
 public:
  Job(const TokenTrie& trie, const Json& job)
      : trie_(trie), tokenizer_(trie.tokenizer()), job_(job), random_(job.value("seed", 0)) {
    GrammarBuilder builder;
    const SchemaUse use = job.value("guide", false) ? SchemaUse::guide : SchemaUse::strict;
    if (job.contains("dialect")) {
      const auto found = std::ranges::find(all_dialects(), job["dialect"].get<std::string>(), &Dialect::name);
      if (found == all_dialects().end()) throw std::invalid_argument("no such dialect");
      format_.dialect = &*found;
      ReplyRules rules{.must_call = true, .most_calls = 1};
      add_tool(builder, "f", job["schema"], use, format_, rules);
      grammar_ = reply_grammar(builder, format_, rules);
      return;
    }
    grammar_ = builder.build(job.contains("schema") ? json_schema_rule(builder, job["schema"], use)
                                                    : json_object_rule(builder));
  }

  Json run() {
    Json replies = Json::array();
    for (int count = 0; count < job_.value("walks", 0); ++count) replies.push_back(walk());
    Json accepted = Json::array();
    Json arguments = Json::array();
    for (const Json& text : job_.value("texts", Json::array())) {
      accepted.push_back(feed(text.get<std::string>()));
      arguments.push_back(is_call() && accepted.back() == true ? arguments_in(text.get<std::string>())
                                                               : Json());
    }
    return {{"replies", replies},    {"audited", audited_}, {"wrong_masks", wrong_masks_},
            {"accepted", accepted},  {"tokens", tokens_},   {"seconds", seconds_},
            {"arguments", arguments}};
  }

 private:
  Constraint start() const { return {grammar_, trie_, {}, tokenizer_.adds_space_prefix()}; }

  bool is_call() const { return !format_.tools.empty(); }

  // Strings without escapes may hold any bytes, which the server repairs.
  Json arguments_in(const std::string& reply) const {
    return ReplyParser(format_, grammar_).finish(repair_utf8(reply)).calls.at(0).arguments;
  }

  // Chance would never spell the markers that end a call's names and strings.
  void try_marker(Constraint& constraint, std::vector<Token>& tokens) {
    static const std::array<std::string, 8> markers{">\n",         ":",      "=", "\n</parameter>",
                                                    "</function>", "<|\"|>", "'", ")"};
    const std::vector<Token> marker =
        tokenizer_.encode(markers[random_() % markers.size()], SpecialTokens::as_text);
    constraint.mark();
    for (const Token token : marker) {
      if (!constraint.allows(token)) return constraint.return_to_mark();
      constraint.accept(token);
    }
    tokens.insert(tokens.end(), marker.begin(), marker.end());
  }

  // Null if it does not finish. Invalid UTF-8 in a reply makes writing the results fail.
  Json walk() {
    Constraint constraint = start();
    std::vector<Token> tokens;
    while (tokens.size() < max_walk_tokens) {
      const Constraint::Allowed allowed = constraint.allowed();
      if (allowed.count == 0) throw std::runtime_error("a dead end after " + tokenizer_.decode(tokens));
      if (job_.value("audit", false)) audit(allowed, tokens);
      const Token token = pick(allowed, tokens.size());
      if (tokenizer_.is_end(token)) {
        return is_call() ? arguments_in(tokenizer_.decode(tokens)) : Json(tokenizer_.decode(tokens));
      }
      constraint.accept(token);
      tokens.push_back(token);
      if (is_call() && random_() % 2 == 0) try_marker(constraint, tokens);
    }
    return nullptr;
  }

  // Half the picks are single bytes, which reach every corner of a grammar. Those that close something grow
  // likelier as the reply does, so that it ends.
  Token pick(Constraint::Allowed allowed, size_t length) {
    std::vector<Token> all;
    std::vector<Token> bytes;
    std::vector<Token> closing;
    for (size_t id = 0; id < trie_.vocab_size(); ++id) {
      if (!has(allowed, id)) continue;
      const auto token = static_cast<Token>(id);
      const std::string_view piece = tokenizer_.piece(token);
      all.push_back(token);
      if (piece.size() == 1) bytes.push_back(token);
      if (piece.size() == 1 && std::string_view("\"]},").find(piece) != std::string_view::npos) {
        closing.push_back(token);
      }
    }
    if (all.size() != allowed.count) throw std::runtime_error("a mask's count is wrong");
    const bool closes = !closing.empty() && random_() % 400 < 50 + length;
    const std::vector<Token>& from = closes ? closing : !bytes.empty() && random_() % 2 == 0 ? bytes : all;
    return from[random_() % from.size()];
  }

  // Reads each token's bytes after the whole text, with no trie and no shortcut for strings.
  void audit(Constraint::Allowed allowed, const std::vector<Token>& tokens) {
    Recognizer recognizer(grammar_);
    std::array<Recognizer::State, 2> states{recognizer.start()};  // after the text, and within a token
    const auto read = [&](std::string_view bytes) {
      states[1] = states[0];
      for (size_t at = 0; at < bytes.size() && states[1] != Recognizer::dead; ++at) {
        if (recognizer.is_full()) recognizer.forget_all_but(states);
        const auto byte = static_cast<uint8_t>(bytes[at]);
        const Recognizer::State known = recognizer.next(states[1], byte);
        states[1] = known == Recognizer::unknown ? recognizer.learn(states[1], byte) : known;
      }
      return states[1];
    };
    states[0] = read(tokenizer_.decode(tokens));
    bool is_right = true;
    for (size_t id = 0; id < trie_.vocab_size(); ++id) {
      const auto token = static_cast<Token>(id);
      std::string_view piece = tokenizer_.piece(token);
      const bool is_text = !piece.empty() && !tokenizer_.is_control(token);
      if (tokens.empty() && tokenizer_.adds_space_prefix() && piece.starts_with(' ')) piece.remove_prefix(1);
      const bool expected = tokenizer_.is_end(token) ? recognizer.outlook(states[0]).is_complete
                                                     : is_text && read(piece) != Recognizer::dead;
      is_right = is_right && expected == has(allowed, id);
    }
    ++audited_;
    wrong_masks_ += is_right ? 0 : 1;
  }

  bool feed(const std::string& text) {
    const std::vector<Token> tokens = tokenizer_.encode(text, SpecialTokens::as_text);
    const Clock::time_point began = Clock::now();
    Constraint constraint = start();
    size_t taken = 0;
    for (; taken < tokens.size() && has(constraint.allowed(), tokens[taken]); ++taken) {
      constraint.accept(tokens[taken]);
    }
    seconds_ += seconds_since(began);
    tokens_ += taken;
    return taken == tokens.size() && constraint.is_complete();
  }

  const TokenTrie& trie_;
  const Tokenizer& tokenizer_;
  const Json& job_;
  ReplyFormat format_;
  std::shared_ptr<const Grammar> grammar_;
  std::mt19937 random_;
  size_t audited_ = 0;
  size_t wrong_masks_ = 0;
  size_t tokens_ = 0;
  double seconds_ = 0;
};

Json result_of(const TokenTrie& trie, const Json& description) {
  const Clock::time_point began = Clock::now();
  try {
    Job job(trie, description);
    const double compile_seconds = seconds_since(began);
    Json result = job.run();
    result["compile_seconds"] = compile_seconds;
    return result;
  } catch (const GrammarError& error) {
    return {{"error", error.what()}, {"compile_seconds", seconds_since(began)}};
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: text_grammar VOCABULARY");
  const Tokenizer tokenizer(open_vocabulary({.model = argv[1]}));
  const Clock::time_point began = Clock::now();
  const TokenTrie trie(tokenizer, tokenizer.size());
  std::cerr << "a trie of " << trie.plain_nodes().size() << " + " << trie.other_nodes().size() << " nodes in "
            << seconds_since(began) << " s\n";
  Json results = Json::array();
  for (const Json& job : Json::parse(std::cin)) results.push_back(result_of(trie, job));
  std::cout << results.dump(-1, ' ', true) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
