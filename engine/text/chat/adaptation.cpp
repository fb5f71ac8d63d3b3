#include "engine/text/chat/adaptation.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include "engine/io/json_line.h"
#include "engine/text/chat/conversation.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;

// Small models copy the last tag that they read, so this ends with a call, and results have no tag.
constexpr std::string_view tool_instructions =
    "You can call these tools, each described by a line of JSON:\n<tools>\n{}</tools>\n\n"
    "If no tool is needed, just answer. To call one, reply with:\n"
    "<tool_call>\n{{\"name\": \"NAME\", \"arguments\": {{...}}}}\n</tool_call>";
// Without this, they repeat the call or its result.
constexpr std::string_view after_results = "If that is all you need, answer me now in plain words.";

std::string& content_of(Json& message) {
  return message["content"].get_ref<std::string&>();
}

// Those at the start always become one: templates treat only the very first as special.
Json merge_systems(Json messages, bool keep_later_ones) {
  Json merged = Json::array();
  std::optional<std::string> first;
  for (Json& message : messages) {
    if (has_role(message, "system") && (merged.empty() || !keep_later_ones)) {
      add_paragraph(first ? *first : first.emplace(), content_of(message));
    } else {
      merged.push_back(std::move(message));
    }
  }
  if (first) merged.insert(merged.begin(), text_message("system", std::move(*first)));
  return merged;
}

void describe_tools(Json& messages, const Json& tools) {
  std::string lines;
  for (const Json& tool : tools) lines += json_line(tool["function"]) + "\n";
  if (!has_role(messages[0], "system")) messages.insert(messages.begin(), text_message("system"));
  add_paragraph(content_of(messages[0]), fmt::format(tool_instructions, lines));
}

// Takes the calls out of a message, and returns its content with them.
MarkedText spell_out_calls(Json& message, const Dialect& dialect) {
  MarkedText content(std::move(content_of(message)), true);
  dialect.spell_out(message["tool_calls"], content);
  message.erase("tool_calls");
  return content;
}

// Only JSON can write arguments that are no object, such as those of a call that was cut short.
void wrap_odd_arguments(Json& messages) {
  for (Json& message : messages) {
    if (!message.contains("tool_calls")) continue;
    for (Json& call : message["tool_calls"]) {
      Json& arguments = call["function"]["arguments"];
      if (!arguments.is_object()) arguments = Json{{"arguments", std::move(arguments)}};
    }
  }
}

void move_content_to_reasoning(Json& message) {
  std::string reasoning = message.value("reasoning_content", "");
  add_paragraph(reasoning, std::exchange(content_of(message), ""));
  if (!reasoning.empty()) message["reasoning_content"] = std::move(reasoning);
}

void move_reasoning(Json& message, ReasoningField field) {
  const std::string reasoning = message.value("reasoning_content", "");
  if (reasoning.empty()) return;
  if (field == ReasoningField::thinking) message["thinking"] = reasoning;
  if (field != ReasoningField::content_chunk) return;
  message["content"] = Json::array({{{"type", "thinking"}, {"thinking", reasoning}},
                                    {{"type", "text"}, {"text", std::move(message["content"])}}});
}

Json spell_out_results(Json messages) {
  Json spelled = Json::array();
  for (auto next = messages.begin(); next != messages.end();) {
    std::string results;
    for (; next != messages.end() && has_role(*next, "tool"); ++next) {
      results += fmt::format("Result of your call: {}\n", content_of(*next));
    }
    spelled.push_back(results.empty() ? std::move(*next++)
                                      : text_message("user", results.append(after_results)));
  }
  return spelled;
}

// Each call gets a message of its own, followed by its result.
Json separate_calls(Json messages) {
  Json separated = Json::array();
  for (auto next = messages.begin(); next != messages.end();) {
    Json message = std::move(*next++);
    if (!message.contains("tool_calls")) {
      separated.push_back(std::move(message));
      continue;
    }
    std::multimap<Json, Json> results;
    for (; next != messages.end() && has_role(*next, "tool"); ++next) {
      Json id = next->value("tool_call_id", Json());
      results.emplace(std::move(id), std::move(*next));
    }
    for (Json& call : Json(std::move(message["tool_calls"]))) {
      auto result = results.extract(call.value("id", Json()));
      message["tool_calls"] = Json::array({std::move(call)});
      separated.push_back(std::exchange(message, text_message("assistant")));
      if (result) separated.push_back(std::move(result.mapped()));
    }
    for (auto& [id, result] : results) separated.push_back(std::move(result));
  }
  return separated;
}

// Mistral's templates insist on nine letters or digits. Numbering keeps a prefix the same in later turns.
void shorten_call_ids(Json& messages) {
  std::map<Json, size_t> numbers;
  const auto shorten = [&](Json& id) {
    id = fmt::format("call{:05}", numbers.try_emplace(id, numbers.size() % 100'000).first->second);
  };
  for (Json& message : messages) {
    if (has_role(message, "tool")) shorten(message["tool_call_id"]);
    if (!message.contains("tool_calls")) continue;
    for (Json& call : message["tool_calls"]) shorten(call["id"]);
  }
}

// Puts the first system message before the text of the first or the last user message.
void fold_system(Json& messages, bool into_last) {
  if (!has_role(messages[0], "system")) return;
  Json* user = nullptr;
  for (Json& message : messages) {
    if (has_role(message, "user") && (into_last || user == nullptr)) user = &message;
  }
  if (user == nullptr) {
    messages[0]["role"] = "user";
    return;
  }
  add_paragraph(content_of(messages[0]), content_of(*user));
  (*user)["content"] = std::move(content_of(messages[0]));
  messages.erase(messages.begin());
}

// Neighbours of one role are joined, and a missing turn is added empty. Calls and results are no turns.
Json alternate(Json messages) {
  Json alternating = Json::array();
  std::string_view due = "user";
  bool follows_turn = false;
  for (Json& message : messages) {
    const bool is_user = has_role(message, "user");
    const bool is_turn = is_user || (has_role(message, "assistant") && !message.contains("tool_calls"));
    if (is_turn && !has_role(message, due) && follows_turn) {
      add_paragraph(content_of(alternating.back()), content_of(message));
      continue;
    }
    if (is_turn && !has_role(message, due)) alternating.push_back(text_message(due));
    if (is_turn) due = is_user ? "assistant" : "user";
    follows_turn = is_turn;
    alternating.push_back(std::move(message));
  }
  return alternating;
}

// Some templates fail without these.
void complete_tools(Json& tools) {
  for (Json& tool : tools) {
    Json& function = tool["function"];
    if (function.value("description", Json()).is_null()) function["description"] = "";
    if (function.value("parameters", Json()).is_null()) {
      function["parameters"] = {{"type", "object"}, {"properties", Json::object()}};
    }
  }
}

}  // namespace

void adapt(Json& messages, Json& tools, const TemplateTraits& traits) {
  messages = merge_systems(std::move(messages), traits.keeps_later_systems);
  if (traits.takes_tools) {
    complete_tools(tools);
    if (traits.dialect->calls.arguments != &json_notation()) wrap_odd_arguments(messages);
    if (traits.writes_calls && !traits.takes_parallel_calls) messages = separate_calls(std::move(messages));
    if (traits.dialect->numbers_calls) shorten_call_ids(messages);
  } else {
    if (!tools.is_null()) describe_tools(messages, std::exchange(tools, nullptr));
    for (Json& message : messages) {
      if (message.contains("tool_calls")) {
        message["content"] = spell_out_calls(message, hermes_dialect()).text();
      }
    }
    messages = spell_out_results(std::move(messages));
  }
  if (!traits.keeps_system) {
    fold_system(messages, false);
  } else if (traits.takes_tools && !traits.keeps_system_after_tools && !has_role(messages.back(), "user")) {
    fold_system(messages, true);
  }
  if (traits.needs_alternation) messages = alternate(std::move(messages));
}

void put_in_dialect(Json& messages, Json& tools, Json& variables, const TemplateTraits& traits) {
  const Dialect& dialect = *traits.dialect;
  for (Json& message : messages) {
    if (!traits.writes_calls && message.contains("tool_calls")) {
      message["content"] = partly_marked(spell_out_calls(message, dialect));
    }
    if (dialect.calls_displace_content && message.contains("tool_calls")) move_content_to_reasoning(message);
    move_reasoning(message, traits.reasoning_field);
    if (traits.needs_empty_chunk && has_role(message, "assistant") && message["content"] == Json("")) {
      message["content"] = empty_chunk();
    }
  }
  const std::string own_switch(dialect.reasoning.template_switch);
  if (!own_switch.empty() && !variables.contains(own_switch) && variables.contains("enable_thinking")) {
    variables[own_switch] = Json(variables["enable_thinking"]);
  }
  for (const auto& [refused, nearest] : traits.nearest_efforts) {
    if (variables.value("reasoning_effort", Json()) == Json(refused)) variables["reasoning_effort"] = nearest;
  }
  if (dialect.prepare != nullptr) dialect.prepare(tools, variables);
}

}  // namespace bramble
