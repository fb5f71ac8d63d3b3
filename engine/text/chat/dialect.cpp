#include "engine/text/chat/dialect.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "engine/text/chat/dialects/list.h"
#include "engine/text/chat/reply_format.h"
#include "engine/text/grammar/regex.h"

namespace bramble {
namespace {

std::string_view without_blanks_around(std::string_view text) {
  text.remove_prefix(text.find_first_not_of(blanks));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

Dialect with_hermes_calls(Dialect dialect) {
  for (Place& place : dialect.places) std::erase_if(place.exits, std::mem_fn(&Exit::begins_calls));
  dialect.place(places::content).exits.push_back({std::string(hermes_call_start), places::calls});
  dialect.calls = hermes_dialect().calls;
  return dialect;
}

}  // namespace

Phrase::Phrase(const std::string& expression) : text_(expression) {
  Effort effort;
  automaton_ = regex_automaton("^(" + expression + ")$", effort);
  std::erase(text_, '\\');
}

std::string_view ReasoningSyntax::start() const {
  return without_blanks_around(opening);
}

std::string_view ReasoningSyntax::end() const {
  return without_blanks_around(closing);
}

Place& Dialect::place(std::string_view place_name) {
  return *std::ranges::find(places, place_name, &Place::name);
}

std::vector<Place> usual_places(const ReasoningSyntax& syntax, std::string_view calls_marker) {
  using enum Place::Kind;
  return {{places::start, junction, {{std::string(syntax.start()), places::reasoning}}, places::answer},
          {places::reasoning, reasoning, {{std::string(syntax.end()), places::answer}}},
          {places::answer, junction, {}, places::content},
          {places::content, content, {{std::string(calls_marker), places::calls}}}};
}

CallSyntax json_list_of_calls(const std::string& more) {
  const std::string& space = Phrase::space;
  const std::string before_name = space + "\\{" + space + "\"name\":" + space + '"';
  const std::string after_arguments = more + space + "\\}";
  return {.first = Phrase(Phrase::gap + "\\[" + before_name),
          .name_end = "\"",
          .before_arguments = Phrase(',' + space + "\"arguments\":" + space),
          .next = Phrase(after_arguments + ',' + before_name),
          .last = Phrase(after_arguments + space + "\\]")};
}

std::string json_call(const nlohmann::ordered_json& call) {
  const nlohmann::ordered_json& function = call["function"];
  return written_in(json_notation(), {{"name", function["name"]}, {"arguments", function["arguments"]}});
}

const std::vector<Dialect>& all_dialects() {
  static const std::vector<Dialect> all = list_dialects();
  return all;
}

const Dialect& hermes_dialect() {
  static const Dialect dialect = describe_hermes();
  return dialect;
}

const Dialect& generic_dialect(std::string_view source) {
  static const std::vector<Dialect> others = [] {
    std::vector<Dialect> dialects;
    for (const Dialect& dialect : all_dialects()) {
      if (dialect.reasoning.start() == hermes_dialect().reasoning.start()) continue;
      dialects.push_back(with_hermes_calls(dialect));
    }
    return dialects;
  }();
  const auto found = std::ranges::find_if(others, [&](const Dialect& dialect) {
    return source.find(dialect.reasoning.start()) != std::string_view::npos;
  });
  return found == others.end() ? hermes_dialect() : *found;
}

}  // namespace bramble
