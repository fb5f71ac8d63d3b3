// gpt-oss. A reply is a series of messages, each with a header that names its channel. An end token follows
// the last, which is content or one call:
//   <|channel|>analysis<|message|>REASONING<|end|><|start|>assistant<|channel|>final<|message|>CONTENT
//   <|channel|>commentary to=functions.f <|constrain|>json<|message|>{"a": 1}
#include <nlohmann/json.hpp>

#include "engine/text/chat/dialects/list.h"

namespace bramble {
namespace {

void prepare_harmony_parameter(Dialect::Json& schema) {
  // The template takes the default of a choice for a string.
  if (!schema.contains("default") || !(schema.contains("enum") || schema.contains("oneOf"))) return;
  if (!schema["default"].is_string()) schema["default"] = written_in(json_notation(), schema["default"]);
}

void prepare_harmony(Dialect::Json& tools, Dialect::Json& variables) {
  for (Dialect::Json& tool : tools) {
    Dialect::Json& parameters = tool["function"]["parameters"];
    if (!parameters.contains("properties")) continue;
    for (Dialect::Json& schema : parameters["properties"]) prepare_harmony_parameter(schema);
  }
  // The models know three levels.
  const Dialect::Json effort = variables.value("reasoning_effort", Dialect::Json());
  const bool is_off = variables.value("enable_thinking", Dialect::Json()) == false;
  if (is_off || effort == "none" || effort == "minimal") variables["reasoning_effort"] = "low";
  if (!is_off && (effort == "xhigh" || effort == "max")) variables["reasoning_effort"] = "high";
}

// The recipient stands before the channel or after it. These models also call on the analysis channel, name a
// channel twice or garble its name, address themselves, and begin a message without ending the last. What
// they send to a tool that was not offered counts as reasoning.
std::vector<Place> harmony_places() {
  using enum Place::Kind;
  constexpr Exit::Kind slip = Exit::Kind::slip;
  const Exit to_next{"<|end|>", "between"};
  const Exit to_answer{"<|start|>assistant", places::answer, slip};
  const Exit to_content{"<|message|>", places::content};
  const Exit to_reasoning{"<|message|>", places::reasoning};
  const Exit to_recipient{"to=", "recipient"};
  return {
      {places::start, junction, {}, places::answer},
      {places::answer,
       junction,
       {{"<|channel|>", "channel"}, to_recipient, {"<|message|>", places::content, slip}},
       places::content},
      {"channel",
       junction,
       {{"analysis", "analysis"}, {"commentary", "commentary"}, {"final", "final"}},
       "odd channel"},
      {"analysis", junction, {to_reasoning, to_recipient}, "odd"},
      {"commentary", junction, {to_content, to_recipient, {"<|channel|>", "channel", slip}}, "odd"},
      {"final",
       junction,
       {to_content, {"<|constrain|>json<|message|>", places::content}, {"json<|message|>", places::content}},
       "odd final"},
      {"recipient",
       junction,
       {{"functions.", places::tool_name}, {"assistant", places::answer, slip}},
       "odd"},
      {"odd", dropped, {to_reasoning}},
      {"odd channel", dropped, {to_reasoning, {"<|channel|>", "channel", slip}}},
      {"odd final", dropped, {to_content}},
      {places::reasoning, reasoning, {to_next, to_answer, {"<|channel|>", "channel", slip}}},
      // An answer may speak of <|channel|>, so there only a whole header counts.
      {places::content,
       content,
       {to_next,
        to_answer,
        {"<|channel|>final<|message|>", places::content, slip},
        {"<|channel|>commentary to=", "recipient", slip}}},
      {"between", junction, {{"<|start|>assistant", places::answer}}, places::answer}};
}

}  // namespace

Dialect describe_harmony() {
  const Phrase rest_of_header(
      R"(( ?<\|channel\|>(commentary|analysis))?( ?<\|constrain\|> ?json| json| code)?<\|message\|>)");
  return {.name = "harmony",
          .call_sign = "to=functions.probe_tool",
          .source_sign = "<|channel|>commentary",
          .reasoning = {.opening = "<|channel|>analysis<|message|>",
                        .closing = "<|end|>",
                        .gap = "<|start|>assistant",
                        .before_content = "<|channel|>final<|message|>"},
          .places = harmony_places(),
          .calls = {.before_arguments = rest_of_header},
          .prepare = prepare_harmony,
          .calls_displace_content = true};
}

}  // namespace bramble
