#include "server/api/openai/reasoning_fields.h"

#include <array>
#include <nlohmann/json.hpp>

namespace bramble {
namespace {

// Of fields that disagree, the one that says no wins.
void switch_reasoning(bool is_on, ReasoningFields& fields) {
  fields.is_enabled = fields.is_enabled.value_or(true) && is_on;
}

// Few templates know the levels, so they also bound the reasoning.
void read_effort(const Field& effort, ReasoningFields& fields) {
  constexpr std::array<size_t, 4> most_tokens{0, 256, 1024, 4096};
  const size_t level = effort.one_of({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
  switch_reasoning(level > 0, fields);
  if (fields.effort) return;
  fields.effort = effort.string();
  if (level > 0 && level < most_tokens.size()) fields.max_tokens = most_tokens[level];
}

}  // namespace

ReasoningFields read_reasoning_fields(const Field& body) {
  ReasoningFields fields;
  const Field reasoning = body["reasoning"];
  for (const Field& effort : {body["reasoning_effort"], reasoning["effort"]}) {
    if (effort) read_effort(effort, fields);
  }
  for (const Field& enabled : {body["enable_thinking"], reasoning["enabled"]}) {
    if (enabled) switch_reasoning(enabled.boolean(), fields);
  }
  if (const Field think = body["think"]; think && think.json().is_string()) {
    read_effort(think, fields);
  } else if (think) {
    switch_reasoning(think.boolean(), fields);
  }
  if (const Field budget = reasoning["max_tokens"]) {
    const int64_t tokens = budget.integer(-1);
    switch_reasoning(tokens != 0, fields);
    fields.max_tokens = tokens > 0 ? std::optional<size_t>(tokens) : std::nullopt;
  }
  return fields;
}

}  // namespace bramble
