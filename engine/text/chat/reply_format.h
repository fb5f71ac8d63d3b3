// How a model marks the parts of its reply: its reasoning, then its content, then its calls of tools.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bramble {

constexpr std::string_view reasoning_start = "<think>";
constexpr std::string_view reasoning_end = "</think>";
constexpr std::string_view blanks = " \t\r\n";

enum class Reasoning {
  none,
  possible,  // the reply may begin with reasoning_start
  open,      // the prompt has done so
};

// In each, a call is a JSON object with "name" first.
enum class ToolSyntax {
  hermes,   // <tool_call>{"name": ..., "arguments": ...}</tool_call>, as Qwen has it too
  llama3,   // {"name": ..., "parameters": ...} in place of any content
  mistral,  // [TOOL_CALLS][{"name": ..., "arguments": ...}]
};

constexpr std::string_view hermes_call_start = "<tool_call>";
constexpr std::string_view hermes_call_end = "</tool_call>";
constexpr std::string_view llama3_calls_start = "<|python_tag|>";  // often left out
constexpr std::string_view mistral_calls_start = "[TOOL_CALLS]";

// By default a reply is all content.
struct ReplyFormat {
  Reasoning reasoning = Reasoning::none;
  ToolSyntax syntax = ToolSyntax::hermes;
  std::vector<std::string> tools;  // names of those that it may call
  bool is_json = false;            // the content, which may then hold any marker or look like a call

  // The marker before the calls.
  std::string_view calls_start() const;
  // That marker if calls may follow content, else empty.
  std::string_view content_end() const;
  // If they may not: the beginnings that make a reply calls.
  std::vector<std::string> call_openings() const;
  // All the markers, which some vocabularies have as control tokens.
  std::vector<std::string_view> markers() const;
};

// The ways in which Llama 3 begins a call of this tool, up to the end of its name.
std::vector<std::string> llama3_openings(const std::string& name);

}  // namespace bramble
