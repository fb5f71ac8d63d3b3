// Gemma 4. Names have no quotes, and strings no escapes:
//   <|channel>thought REASONING<channel|>CONTENT<|tool_call>call:f{a:1,b:<|"|>text<|"|>}<tool_call|>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/io/json_line.h"
#include "engine/text/chat/dialects/list.h"

namespace bramble {
namespace {

// The template takes parameters of these names for keywords, and does not show them.
void describe_hidden_parameters(Dialect::Json& tools, Dialect::Json& /*variables*/) {
  for (Dialect::Json& tool : tools) {
    Dialect::Json& function = tool["function"];
    if (!function["parameters"].contains("properties") || !function["description"].is_string()) continue;
    const Dialect::Json& properties = function["parameters"]["properties"];
    for (const char* name : {"description", "nullable", "properties", "required", "type"}) {
      if (!properties.contains(name)) continue;
      function["description"].get_ref<std::string&>() +=
          fmt::format("\nParameter {}: {}", name, json_line(properties[name]));
    }
  }
}

// These models leave out or double the start of a thought, call from within one, begin another after the
// content, end one twice, and leave out <|tool_call>.
std::vector<Place> gemma_places() {
  using enum Place::Kind;
  constexpr Exit::Kind slip = Exit::Kind::slip;
  constexpr std::string_view label = "label";
  return {
      {places::start,
       junction,
       {{"<|channel>", label}, {"thought\n", places::reasoning, slip}},
       places::answer},
      {label, junction, {{"thought", places::reasoning}, {"<|channel>", label, slip}}, places::reasoning},
      {places::reasoning, reasoning, {{"<channel|>", places::answer}, {"<|tool_call>", places::calls, slip}}},
      {places::answer, junction, {{"call:", places::tool_name, slip}}, places::content},
      {places::content,
       content,
       {{"<|tool_call>", places::calls},
        {"<|channel>thought", places::reasoning, slip},
        {"<channel|>", places::answer, slip}}}};
}

}  // namespace

Dialect describe_gemma4() {
  // The template sorts the names, in the list of tools too, and writes null as None.
  static const Notation arguments{.strings = {{"<|\"|>", "<|\"|>"}},
                                  .names = {{"", ":"}, {"<|\"|>", "<|\"|>:"}},
                                  .has_python_words = true,
                                  .has_free_order = true,
                                  .sorts_names = true};
  return {.name = "Gemma 4",
          .call_sign = "<|tool_call>call:probe_tool{",
          .reasoning = {.opening = "<|channel>thought\n",
                        .closing = "\n<channel|>",
                        .gap = "",
                        .template_switch = "enable_thinking"},
          .places = gemma_places(),
          .calls = {.first = Phrase("(call)?:"),
                    .arguments = &arguments,
                    .next = Phrase(R"(<tool_call\|>)" + Phrase::gap + R"(<\|tool_call>(call)?:)"),
                    .last = Phrase(R"(<tool_call\|>)")},
          .prepare = describe_hidden_parameters,
          .calls_displace_content = true};
}

}  // namespace bramble
