#include "engine/text/chat/reply_grammar.h"

#include <map>
#include <utility>

namespace bramble {
namespace {

// Has rules that match the rest of a reply from a place. A reply reasons once at most, slips aside, so that a
// model whose reasoning was ended for it does not begin again.
class ReplyGrammar {
 public:
  using Rule = GrammarBuilder::Rule;

  ReplyGrammar(GrammarBuilder& builder, const ReplyFormat& format, const ReplyRules& rules)
      : builder_(builder),
        format_(format),
        rules_(rules),
        places_(format.places()),
        // The parser finds a marker after any blanks, so where free text may have those, markers may too.
        blanks_(allows_free_text()
                    ? builder.repeat(builder.one_byte({{'\t', '\n'}, {'\r', '\r'}, {' ', ' '}}), 0,
                                     GrammarBuilder::unbounded)
                    : builder.bytes_of(Phrase(Phrase::gap).automaton())) {}

  Rule whole() {
    if (!format_.tools.empty()) {
      from_name_ = calls_from_name();
      from_calls_ = builder_.sequence({phrase(format_.dialect->calls.first), from_name_});
    }
    return rest_from(places_[0].name, format_.reasoning != Reasoning::none);
  }

 private:
  Rule phrase(const Phrase& phrase) { return builder_.bytes_of(phrase.automaton()); }

  bool allows_free_text() const { return !rules_.must_call && !rules_.content; }

  Rule rest_from(std::string_view name, bool may_reason) {
    const auto [entry, is_new] = from_.try_emplace({name, may_reason});
    if (is_new) {
      entry->second = builder_.declare();
      builder_.define(entry->second, ways_from(find_place(places_, name), may_reason, {}));
    }
    return entry->second;
  }

  Rule after(const Exit& exit, bool may_reason) {
    if (exit.begins_calls()) return exit.to == places::calls ? from_calls_ : from_name_;
    if (exit.kind == Exit::Kind::proper) return rest_from(exit.to, may_reason);
    // A model that is held to a form might go round a slip for ever.
    return allows_free_text() ? rest_from(exit.to, true) : GrammarBuilder::impossible();
  }

  Rule straight_through(const Exit& exit, bool may_reason) {
    return builder_.sequence({blanks_, builder_.literal(exit.marker), after(exit, may_reason)});
  }

  // `openings` are those of the junctions that were passed on the way here.
  Rule ways_from(const Place& place, bool may_reason, std::vector<std::string> openings) {
    if (place.kind == Place::Kind::dropped) return GrammarBuilder::impossible();
    if (place.kind == Place::Kind::reasoning) {
      return may_reason ? free_text(place, false, openings) : GrammarBuilder::impossible();
    }
    if (place.kind == Place::Kind::content && allows_free_text()) {
      return free_text(place, may_reason, openings);
    }
    std::vector<Rule> ways;
    if (place.kind == Place::Kind::junction) {
      for (const Exit& exit : place.exits) {
        ways.push_back(straight_through(exit, may_reason));
        for (std::string& opening : format_.openings(exit)) openings.push_back(std::move(opening));
      }
      ways.push_back(ways_from(find_place(places_, place.otherwise), may_reason, std::move(openings)));
    } else {
      if (!rules_.must_call) ways.push_back(builder_.sequence({blanks_, *rules_.content}));
      for (const Exit& exit : place.exits) {
        if (exit.begins_calls()) ways.push_back(straight_through(exit, may_reason));
      }
    }
    return builder_.choice(ways);
  }

  Rule free_text(const Place& place, bool may_reason, const std::vector<std::string>& openings) {
    std::vector<std::string> markers;
    markers.reserve(place.exits.size());
    for (const Exit& exit : place.exits) markers.push_back(exit.marker);
    std::vector<Rule> ways;
    if (place.kind == Place::Kind::content) ways.push_back(builder_.text_without(markers, openings));
    for (size_t index = 0; index < markers.size(); ++index) {
      const Rule rest = after(place.exits[index], may_reason);
      if (rest == GrammarBuilder::impossible()) continue;
      ways.push_back(builder_.sequence({builder_.text_through(markers, index, openings), rest}));
    }
    return builder_.choice(ways);
  }

  Rule calls_from_name() {
    const CallSyntax& syntax = format_.dialect->calls;
    const Rule before_arguments = phrase(syntax.before_arguments);
    std::vector<Rule> tools;
    tools.reserve(format_.tools.size());
    for (size_t i = 0; i < format_.tools.size(); ++i) {
      const Rule name = builder_.literal(format_.tools[i] + std::string(syntax.name_end));
      tools.push_back(builder_.sequence({name, before_arguments, rules_.arguments[i]}));
    }
    const Rule call = builder_.choice(tools);
    const Rule next =
        syntax.next ? builder_.sequence({phrase(*syntax.next), call}) : GrammarBuilder::impossible();
    return builder_.sequence({call, builder_.repeat(next, 0, rules_.most_calls - 1), phrase(syntax.last)});
  }

  GrammarBuilder& builder_;
  const ReplyFormat& format_;
  const ReplyRules& rules_;
  std::vector<Place> places_;
  Rule blanks_;  // before a marker or JSON
  Rule from_calls_;
  Rule from_name_;
  std::map<std::pair<std::string_view, bool>, Rule> from_;
};

}  // namespace

void add_tool(GrammarBuilder& builder, const std::string& name, const nlohmann::ordered_json& parameters,
              SchemaUse use, ReplyFormat& format, ReplyRules& rules) {
  const Notation& notation = *format.dialect->calls.arguments;
  ArgumentRules arguments = argument_rules(builder, parameters, use, notation);
  format.tools.push_back(name);
  if (notation.inside().is_untyped()) format.members.push_back(std::move(arguments.members));
  rules.arguments.push_back(arguments.whole);
}

std::shared_ptr<const Grammar> reply_grammar(GrammarBuilder& builder, const ReplyFormat& format,
                                             const ReplyRules& rules) {
  if (!rules.content && format.tools.empty()) return nullptr;
  return builder.build(ReplyGrammar(builder, format, rules).whole());
}

}  // namespace bramble
