#include "engine/text/chat/template_traits.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;

Json probe_message(const char* role, const char* content) {
  return {{"role", role}, {"content", content}};
}

// An assistant's message with this many calls, and their results, after `messages`.
Json with_probe_calls(Json messages, size_t count) {
  const size_t asking = messages.size();
  messages.push_back(probe_message("assistant", ""));
  for (size_t i = 0; i < count; ++i) {
    const std::string id = "probe000" + std::to_string(i);
    const Json function{{"name", "probe_tool"}, {"arguments", {{"probe_key", id}}}};
    messages[asking]["tool_calls"].push_back({{"id", id}, {"type", "function"}, {"function", function}});
    messages.push_back({{"role", "tool"}, {"content", "probe_result"}, {"tool_call_id", id}});
  }
  return messages;
}

class Probe {
 public:
  // A template that refuses the conversation shows nothing.
  Probe(const ChatTemplate& chat_template, const Json& messages, const Json& tools = nullptr) {
    try {
      text_ = chat_template.render(messages, tools, nullptr, true).text();
    } catch (const TemplateError&) {
      return;
    }
    std::erase_if(text_, [](char symbol) { return blanks.find(symbol) != std::string_view::npos; });
  }

  // Blanks aside.
  bool shows(std::string_view text) const { return text_.find(text) != std::string::npos; }

 private:
  std::string text_;
};

// As SmolLM3's template does.
bool only_asks_for_calls(const Probe& probe) {
  return probe.shows(R"(<tool_call>{"name":)") && !probe.shows("probe0000");
}

std::optional<ToolSyntax> syntax_in(const Probe& probe) {
  if (!probe.shows("probe_purpose") || !probe.shows("probe_result")) return std::nullopt;
  if (only_asks_for_calls(probe)) return ToolSyntax::hermes;
  if (probe.shows(R"(<tool_call>{"name":"probe_tool","arguments":{)")) return ToolSyntax::hermes;
  if (probe.shows(R"([TOOL_CALLS][{"name":"probe_tool","arguments":{)")) return ToolSyntax::mistral;
  if (probe.shows(R"({"name":"probe_tool","parameters":{)")) return ToolSyntax::llama3;
  return std::nullopt;
}

}  // namespace

TemplateTraits traits_of(const ChatTemplate& chat_template) {
  const Json system = probe_message("system", "probe_rules");
  const Json user = probe_message("user", "probe_question");
  const Json assistant = probe_message("assistant", "probe_answer");
  const Json tools = Json::parse(R"([{"type": "function", "function": {
      "name": "probe_tool", "description": "probe_purpose", "parameters": {"type": "object",
      "properties": {"probe_key": {"type": "string", "description": "A key"}}, "required": ["probe_key"]}}}])");

  TemplateTraits traits;
  traits.knows_reasoning = chat_template.source().find(reasoning_start) != std::string::npos ||
                           chat_template.source().find(reasoning_end) != std::string::npos;
  const Probe one_call(chat_template, with_probe_calls(Json::array({user}), 1), tools);
  traits.tools = syntax_in(one_call);
  traits.writes_calls = !only_asks_for_calls(one_call);
  traits.takes_parallel_calls = Probe(chat_template, with_probe_calls(Json::array({user}), 2), tools)
                                    .shows(R"("probe_key":"probe0001")");

  // Some templates work only with tools.
  const Json given = Probe(chat_template, Json::array({user})).shows("probe_question") ? Json() : tools;
  if (!Probe(chat_template, Json::array({user}), given).shows("probe_question")) return traits;
  traits.keeps_system = Probe(chat_template, Json::array({system, user}), given).shows("probe_rules");
  traits.keeps_system_after_tools =
      Probe(chat_template, with_probe_calls(Json::array({system, user}), 1), tools).shows("probe_rules");
  const Probe later(chat_template, {system, user, assistant, probe_message("system", "probe_news"), user},
                    given);
  traits.keeps_later_systems = later.shows("probe_rules") && later.shows("probe_news");
  traits.needs_alternation = !Probe(chat_template, Json::array({user, user}), given).shows("probe_question");
  return traits;
}

}  // namespace bramble
