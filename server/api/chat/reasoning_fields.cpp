#include "server/api/chat/reasoning_fields.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

namespace bramble {
namespace {

// Of fields that disagree, the one that says no wins.
void switch_reasoning(bool is_on, ReasoningFields& fields) {
  fields.is_enabled = fields.is_enabled.value_or(true) && is_on;
}

// Few templates know the levels, so they also bound the reasoning.
void set_effort(const std::string& effort, ReasoningFields& fields) {
  constexpr auto budgets =
      std::to_array<std::pair<std::string_view, size_t>>({{"minimal", 256}, {"low", 1024}, {"medium", 4096}});
  switch_reasoning(effort != "none", fields);
  if (fields.effort) return;
  fields.effort = effort;
  for (const auto& [level, tokens] : budgets) {
    if (level == effort) fields.max_tokens = tokens;
  }
}

void read_effort(const Field& effort, ReasoningFields& fields) {
  effort.one_of({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
  set_effort(effort.string(), fields);
}

}  // namespace

void ReasoningFields::fall_back_on(const std::string& default_effort) {
  if (default_effort.empty() || effort || has_budget || is_enabled == false) return;
  if (!is_enabled || default_effort != "none") set_effort(default_effort, *this);
}

ReasoningFields read_reasoning_fields(const Field& body) {
  ReasoningFields fields;
  const Field reasoning = body["reasoning"];
  const Field thinking = body["thinking"];
  for (const Field& effort :
       {body["reasoning_effort"], reasoning["effort"], body["output_config"]["effort"]}) {
    if (effort) read_effort(effort, fields);
  }
  for (const Field& enabled : {body["enable_thinking"], reasoning["enabled"]}) {
    if (enabled) switch_reasoning(enabled.boolean(), fields);
  }
  if (thinking) {
    switch_reasoning(thinking["type"].one_of({"disabled", "enabled", "adaptive", "between_tools"}) > 0,
                     fields);
  }
  if (const Field think = body["think"]; think && think.json().is_string()) {
    read_effort(think, fields);
  } else if (think) {
    switch_reasoning(think.boolean(), fields);
  }
  for (const Field& budget : {thinking["budget_tokens"], reasoning["max_tokens"]}) {
    if (!budget) continue;
    const int64_t tokens = budget.integer(-1);
    switch_reasoning(tokens != 0, fields);
    fields.max_tokens = tokens > 0 ? std::optional<size_t>(tokens) : std::nullopt;
    fields.has_budget = true;
  }
  return fields;
}

}  // namespace bramble
