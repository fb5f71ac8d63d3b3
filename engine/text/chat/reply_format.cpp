#include "engine/text/chat/reply_format.h"

namespace bramble {

std::string_view ReplyFormat::calls_start() const {
  if (syntax == ToolSyntax::llama3) return llama3_calls_start;
  return syntax == ToolSyntax::hermes ? hermes_call_start : mistral_calls_start;
}

std::string_view ReplyFormat::content_end() const {
  return tools.empty() || is_json || syntax == ToolSyntax::llama3 ? "" : calls_start();
}

std::vector<std::string> ReplyFormat::call_openings() const {
  if (tools.empty() || !content_end().empty()) return {};
  std::vector<std::string> openings{std::string(calls_start())};
  if (is_json) return openings;
  for (const std::string& name : tools) {
    for (std::string& opening : llama3_openings(name)) openings.push_back(std::move(opening));
  }
  return openings;
}

std::vector<std::string_view> ReplyFormat::markers() const {
  std::vector<std::string_view> all;
  if (reasoning != Reasoning::none) all = {reasoning_start, reasoning_end};
  if (tools.empty()) return all;
  all.push_back(calls_start());
  if (syntax == ToolSyntax::hermes) all.push_back(hermes_call_end);
  return all;
}

std::vector<std::string> llama3_openings(const std::string& name) {
  std::vector<std::string> openings{R"({"name": ")", R"({"name":")", R"({"type": "function", "name": ")",
                                    "{\n    \"name\": \""};
  for (std::string& opening : openings) opening += name + '"';
  return openings;
}

}  // namespace bramble
