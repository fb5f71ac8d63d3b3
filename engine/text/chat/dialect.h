// How a family of models writes reasoning and calls of tools. Each file in dialects/ describes one, and both
// the grammar and the parser of a reply follow from that description.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/grammar/automaton.h"
#include "engine/text/grammar/notation.h"
#include "engine/text/marked_text.h"

namespace bramble {

// A reply moves from place to place as markers are written. Every dialect has these places, and may add more.
namespace places {
constexpr std::string_view start = "start";          // where reasoning may begin
constexpr std::string_view reasoning = "reasoning";  // where the prompt has begun it
constexpr std::string_view answer = "answer";        // after it, or without it
constexpr std::string_view content = "content";
// From these two the reply never returns; CallSyntax describes the rest.
constexpr std::string_view calls = "calls";
constexpr std::string_view tool_name = "tool name";  // of the first call
}  // namespace places

struct Exit {
  enum class Kind {
    proper,
    slip,      // forgiven, but not where the reply has to be JSON
    unmarked,  // a slip that looks like content, so it counts only before a tool's name; for junctions
  };

  std::string marker;  // none begins or ends another of its place
  std::string_view to;
  Kind kind = Kind::proper;

  bool begins_calls() const { return to == places::calls || to == places::tool_name; }
};

struct Place {
  enum class Kind {
    junction,   // holds only blanks: its markers count only at its start, and other text is `otherwise`'s
    reasoning,  // these three hold any text up to one of their markers
    content,
    dropped,  // no grammar allows it
  };

  std::string_view name;
  Kind kind;
  std::vector<Exit> exits;
  std::string_view otherwise;
};

// A regular expression over ASCII for the text around names and arguments. It is read as far as it matches.
class Phrase {
 public:
  // Also stand in expressions: blanks between markers, and within JSON.
  static inline const std::string gap = "[ \n]{0,3}";
  static inline const std::string space = " ?(\n{1,2}[ \t]{0,64})?";

  Phrase() : Phrase("") {}
  explicit Phrase(const std::string& expression);

  const Automaton& automaton() const { return automaton_; }
  // The expression less its backslashes, in which markers can be looked for.
  const std::string& text() const { return text_; }

 private:
  Automaton automaton_;
  std::string text_;
};

// Calls are written: first NAME name_end before_arguments ARGUMENTS, then next NAME ... for each other, last.
struct CallSyntax {
  Phrase first;
  std::string_view name_end;
  Phrase before_arguments;
  const Notation* arguments = &json_notation();
  std::optional<Phrase> next;  // none if a reply has one call at most
  Phrase last;
};

// The text that a server writes, to leave the reasoning out or to cut it short.
struct ReasoningSyntax {
  std::string_view opening = "<think>\n";
  std::string_view closing = "\n</think>";
  std::string_view gap = "\n\n";     // after the closing
  std::string_view before_content;   // after the gap, if content has a marker of its own
  std::string_view template_switch;  // a variable without which the model does not reason

  // The opening and the closing, less their blanks.
  std::string_view start() const;
  std::string_view end() const;
};

struct Dialect {
  using Json = nlohmann::ordered_json;

  std::string_view name;
  // What tells its templates, blanks aside: how they write a call of probe_tool(probe_key), or, if they write
  // none, how they ask for one. Their source must also hold `source_sign`.
  std::string_view call_sign;
  std::string_view request_sign;
  std::string_view source_sign;

  ReasoningSyntax reasoning;
  std::vector<Place> places;
  CallSyntax calls;

  // Adds a message's calls to its content, for templates that leave them out. Markers are not marked.
  void (*spell_out)(const Json& calls, MarkedText& content) = nullptr;
  // Makes up for the quirks of its templates before they render.
  void (*prepare)(Json& tools, Json& variables) = nullptr;
  bool calls_displace_content = false;  // its templates have no place for content that came with calls
  bool numbers_calls = false;           // its templates insist on ids of nine letters or digits

  Place& place(std::string_view place_name);
};

// The four places of a reply that has reasoning between two markers, then content, then calls after a third.
std::vector<Place> usual_places(const ReasoningSyntax& syntax, std::string_view calls_marker);
// Of calls written as [{"name": NAME, "arguments": ARGUMENTS}, ...], where `more` may follow the arguments.
CallSyntax json_list_of_calls(const std::string& more = "");
// One such object.
std::string json_call(const nlohmann::ordered_json& call);

// In the order in which a template is tried for them.
const std::vector<Dialect>& all_dialects();
const Dialect& hermes_dialect();
// For a template that shows no tools: Hermes's calls, and the reasoning whose marker its source holds.
const Dialect& generic_dialect(std::string_view source);

}  // namespace bramble
