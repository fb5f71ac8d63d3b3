#include "engine/text/chat/template_traits.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "engine/text/chat/conversation.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;

// An assistant's message with this many calls, and their results, after `messages`.
Json with_probe_calls(Json messages, size_t count) {
  const size_t asking = messages.size();
  messages.push_back(text_message("assistant", ""));
  for (size_t i = 0; i < count; ++i) {
    const std::string id = "probe000" + std::to_string(i);
    const Json function{{"name", "probe_tool"},
                        {"arguments", {{"probe_key", "probe_value" + std::to_string(i)}}}};
    messages[asking]["tool_calls"].push_back({{"id", id}, {"type", "function"}, {"function", function}});
    messages.push_back({{"role", "tool"}, {"content", "probe_result"}, {"tool_call_id", id}});
  }
  return messages;
}

class Probe {
 public:
  // A template that refuses the conversation shows nothing.
  Probe(const ChatTemplate& chat_template, const Json& messages, const Json& tools = nullptr,
        const Json& variables = nullptr) {
    try {
      text_ = chat_template.render(messages, tools, variables, true).text();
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

const Dialect* dialect_in(const Probe& probe, std::string_view source) {
  if (!probe.shows("probe_purpose") || !probe.shows("probe_result")) return nullptr;
  const bool writes_calls = probe.shows("probe_value0");
  for (const Dialect& dialect : all_dialects()) {
    const std::string_view sign = writes_calls ? dialect.call_sign : dialect.request_sign;
    if (!sign.empty() && probe.shows(sign) && source.find(dialect.source_sign) != std::string_view::npos) {
      return &dialect;
    }
  }
  return nullptr;
}

// `messages` has an assistant's message second.
ReasoningField reasoning_field_of(const ChatTemplate& chat_template, const Dialect& dialect,
                                  const Json& messages, const Json& tools) {
  const auto shows_with = [&](const char* key, const Json& value) {
    Json changed = messages;
    changed[1][key] = value;
    return Probe(chat_template, changed, tools)
        .shows(std::string(dialect.reasoning.start()) + "probe_thought");
  };
  if (shows_with("reasoning_content", "probe_thought")) return ReasoningField::reasoning_content;
  if (shows_with("thinking", "probe_thought")) return ReasoningField::thinking;
  const Json chunks = Json::array({{{"type", "thinking"}, {"thinking", "probe_thought"}}});
  return shows_with("content", chunks) ? ReasoningField::content_chunk : ReasoningField::reasoning_content;
}

// Of two levels that are as near, the higher is taken. None is never taken for another.
std::map<std::string, std::string> nearest_efforts_of(const ChatTemplate& chat_template, const Json& messages,
                                                      const Json& tools) {
  constexpr std::array levels{"none", "minimal", "low", "medium", "high", "xhigh", "max"};
  std::vector<int> taken, refused;
  for (int level = std::ssize(levels) - 1; level >= 0; --level) {
    const Probe probe(chat_template, messages, tools, {{"reasoning_effort", levels.at(level)}});
    (probe.shows("probe_question") ? taken : refused).push_back(level);
  }
  std::erase(taken, 0);
  std::map<std::string, std::string> nearest;
  if (taken.empty()) return nearest;
  for (const int level : refused) {
    nearest[levels.at(level)] =
        levels.at(std::ranges::min(taken, {}, [&](int other) { return std::abs(other - level); }));
  }
  return nearest;
}

}  // namespace

Json empty_chunk() {
  return Json::array({{{"type", "text"}, {"text", ""}}});
}

TemplateTraits traits_of(const ChatTemplate& chat_template) {
  const Json system = text_message("system", "probe_rules");
  const Json user = text_message("user", "probe_question");
  const Json assistant = text_message("assistant", "probe_answer");
  const Json tools = Json::parse(R"([{"type": "function", "function": {
      "name": "probe_tool", "description": "probe_purpose", "parameters": {"type": "object",
      "properties": {"probe_key": {"type": "string", "description": "A key"}}, "required": ["probe_key"]}}}])");

  TemplateTraits traits;
  const std::string& source = chat_template.source();
  const Json called = with_probe_calls(Json::array({user}), 1);
  const Probe one_call(chat_template, called, tools);
  const Dialect* own = dialect_in(one_call, source);
  traits.dialect = own != nullptr ? own : &generic_dialect(source);
  traits.lists_tools = one_call.shows("probe_purpose");
  traits.takes_tools = own != nullptr;
  traits.writes_calls = one_call.shows("probe_value0");
  traits.takes_parallel_calls =
      Probe(chat_template, with_probe_calls(Json::array({user}), 2), tools).shows("probe_value1");
  const ReasoningSyntax& reasoning = traits.dialect->reasoning;
  traits.knows_reasoning = source.find(reasoning.start()) != std::string::npos ||
                           source.find(reasoning.end()) != std::string::npos;
  if (traits.knows_reasoning) {
    traits.reasoning_field = reasoning_field_of(chat_template, *traits.dialect, called, tools);
  }

  // Some templates work only with tools.
  const Json given = Probe(chat_template, Json::array({user})).shows("probe_question") ? Json() : tools;
  if (!Probe(chat_template, Json::array({user}), given).shows("probe_question")) return traits;
  traits.nearest_efforts = nearest_efforts_of(chat_template, Json::array({user}), given);
  traits.keeps_system = Probe(chat_template, Json::array({system, user}), given).shows("probe_rules");
  traits.keeps_system_after_tools =
      Probe(chat_template, with_probe_calls(Json::array({system, user}), 1), tools).shows("probe_rules");
  const Probe later(chat_template, {system, user, assistant, text_message("system", "probe_news"), user},
                    given);
  traits.keeps_later_systems = later.shows("probe_rules") && later.shows("probe_news");
  traits.needs_alternation = !Probe(chat_template, Json::array({user, user}), given).shows("probe_question");
  const auto takes_answer = [&](const Json& content) {
    const Json answer{{"role", "assistant"}, {"content", content}};
    return Probe(chat_template, {user, answer, user}, given).shows("probe_question");
  };
  traits.needs_empty_chunk = !takes_answer("") && takes_answer(empty_chunk());
  return traits;
}

}  // namespace bramble
