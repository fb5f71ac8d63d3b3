// Granite 3, whose templates expect past calls in the content. Granite 4 writes as Hermes does.
//   <think>REASONING</think><response>CONTENT</response>
//   <|tool_call|>[{"name": "f", "arguments": {"a": 1}}]
#include <nlohmann/json.hpp>

#include "engine/text/chat/dialects/list.h"

namespace bramble {
namespace {

void spell_out_granite(const Dialect::Json& calls, MarkedText& content) {
  std::string list;
  for (const Dialect::Json& call : calls) list += (list.empty() ? "" : ", ") + json_call(call);
  content.append("<|tool_call|>");
  content.append('[' + list + ']', true);
}

Dialect granite_with(ReasoningSyntax reasoning) {
  reasoning.template_switch = "thinking";
  Dialect dialect{.request_sign = "<|tool_call|>followedbyaJSONlist",
                  .reasoning = reasoning,
                  .places = usual_places(reasoning, "<|tool_call|>"),
                  .calls = json_list_of_calls(),
                  .spell_out = spell_out_granite};
  // These models also write the marker without its bars, or not at all.
  dialect.place(places::content).exits.push_back({"<tool_call>", places::calls, Exit::Kind::slip});
  dialect.place(places::answer).exits.push_back({R"([{"name": ")", places::tool_name, Exit::Kind::unmarked});
  return dialect;
}

}  // namespace

Dialect describe_granite3() {
  Dialect dialect = granite_with({});
  dialect.name = "Granite 3";
  // Only after reasoning do these tags wrap the content.
  Place wrapped = dialect.place(places::content);
  wrapped.name = "wrapped";
  wrapped.exits.push_back({"</response>", places::answer});
  dialect.place(places::reasoning).exits[0].to = "reasoned";
  dialect.places.push_back(
      {"reasoned", Place::Kind::junction, {{"<response>", wrapped.name, Exit::Kind::slip}}, places::answer});
  dialect.places.push_back(std::move(wrapped));
  return dialect;
}

// Version 3.2 parts its reasoning from its content in words.
Dialect describe_granite32() {
  Dialect dialect =
      granite_with({.opening = "Here is my thought process:\n", .closing = "\nHere is my response:"});
  dialect.name = "Granite 3.2";
  dialect.source_sign = dialect.reasoning.start();
  return dialect;
}

}  // namespace bramble
