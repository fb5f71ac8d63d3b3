// The tools of a chat, and which of them the model may or must call.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "server/api/field.h"

namespace bramble {

constexpr size_t max_tools = 512;

struct Tool {
  std::string name;          // by which the model calls it
  Json function;             // what the model is shown: that name, and any description and parameters
  std::string schema_field;  // where the request has the parameters
  bool is_strict = false;

  // Of its arguments.
  Json schema() const;
};

// A tool as `definition` has it, with its schema under `schema_key`. All of these throw ApiError.
Tool read_tool(const Field& definition, std::string_view schema_key = "parameters");

class ToolSet {
 public:
  // `source` is where the request names it.
  void add(Tool tool, const Field& source);

  // Once this is used, the model may call only the tools that were allowed, though it is shown all.
  void allow(const std::string& name, const Field& source);
  void allow_none() { allowed_.emplace(); }
  // The reply is one call of this tool.
  void require(const std::string& name, const Field& source);
  // For a request that may have asked for a call with no tool to call.
  void check_choice(const Field& choice) const;

  Json shown() const;  // for Conversation::tools
  std::vector<const Tool*> callable() const;

  bool must_call = false;
  bool parallel = true;

 private:
  std::vector<Tool> all_;
  std::map<std::string, size_t> indices_;
  std::optional<std::vector<size_t>> allowed_;  // none: all
};

}  // namespace bramble
