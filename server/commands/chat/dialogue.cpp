#include "server/commands/chat/dialogue.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "server/settings/settings.h"

namespace bramble {

Dialogue::Dialogue(const Settings& settings) : settings_(settings), system_(settings.system) {}

void Dialogue::ask(std::string message) {
  if (is_unanswered()) turns_.pop_back();
  turns_.push_back({std::move(message)});
}

Json Dialogue::request() const {
  Json messages = Json::array();
  const auto add = [&](const char* role, const std::string& text) {
    messages.push_back({{"role", role}, {"content", text}});
  };
  if (!system_.empty()) add("system", system_);
  for (const Turn& turn : turns_) {
    add("user", turn.message);
    if (&turn != &turns_.back()) add("assistant", turn.reply);
  }
  Json body{{"messages", std::move(messages)}};
  // Through text, so that 0.1 goes as 0.1 and a count as an integer.
  for (const auto& [name, value] : settings_.sampling) body[name] = Json::parse(fmt::to_string(value));
  if (settings_.max_tokens) body["max_tokens"] = *settings_.max_tokens;
  if (settings_.seed) body["seed"] = *settings_.seed;
  if (!settings_.reasoning_effort.empty()) body["reasoning_effort"] = settings_.reasoning_effort;
  return body;
}

void Dialogue::record_reply(const std::string& text) {
  if (!text.empty()) turns_.back().reply = text;
}

size_t Dialogue::forget_oldest() {
  const size_t count = turns_.size() / 2;
  turns_.erase(turns_.begin(), turns_.begin() + static_cast<std::ptrdiff_t>(count));
  return count;
}

}  // namespace bramble
