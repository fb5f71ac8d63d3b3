#include "server/api/chat/tools.h"

#include <fmt/format.h>

#include <algorithm>

namespace bramble {
namespace {

constexpr size_t max_tool_name_bytes = 128;

}  // namespace

Json Tool::schema() const {
  const auto parameters = function.find("parameters");
  if (parameters == function.end() || parameters->empty()) return {{"additionalProperties", false}};
  Json schema = *parameters;
  if (schema.contains("type")) schema["type"] = "object";  // as arguments always are
  return schema;
}

Tool read_tool(const Field& definition, std::string_view schema_key) {
  const Field parameters = definition[schema_key];
  Tool tool{.name = definition["name"].string(),
            .function = {{"name", definition["name"].string()}},
            .schema_field = parameters.name(),
            .is_strict = definition["strict"].boolean_or(false)};
  if (const Field description = definition["description"]) tool.function["description"] = description.json();
  if (parameters) tool.function["parameters"] = parameters.object();
  const Field type = parameters["type"];
  if (tool.is_strict && type && type.json() != "object") type.must_be("\"object\"");
  return tool;
}

// A name stands in the reply's JSON as it is.
void ToolSet::add(Tool tool, const Field& source) {
  const std::string& name = tool.name;
  const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  if (name.empty() || name.size() > max_tool_name_bytes || std::ranges::any_of(name, needs_escape)) {
    source.must_be(
        fmt::format("1 to {} bytes without quotes, backslashes or control characters", max_tool_name_bytes));
  }
  if (all_.size() == max_tools) source.must_be(fmt::format("among at most {} tools", max_tools));
  if (!indices_.emplace(name, all_.size()).second) source.must_be("different from the other tools' names");
  all_.push_back(std::move(tool));
}

void ToolSet::allow(const std::string& name, const Field& source) {
  const auto found = indices_.find(name);
  if (found == indices_.end()) source.must_be("the name of one of the tools");
  std::vector<size_t>& allowed = allowed_ ? *allowed_ : allowed_.emplace();
  if (std::ranges::count(allowed, found->second) == 0) allowed.push_back(found->second);
}

void ToolSet::require(const std::string& name, const Field& source) {
  allow(name, source);
  must_call = true;
  parallel = false;
}

void ToolSet::check_choice(const Field& choice) const {
  if (must_call && callable().empty()) choice.must_be("none or auto when there is no tool to call");
}

Json ToolSet::shown() const {
  Json tools;
  for (const Tool& tool : all_) tools.push_back({{"type", "function"}, {"function", tool.function}});
  return tools;
}

std::vector<const Tool*> ToolSet::callable() const {
  std::vector<const Tool*> tools(allowed_ ? allowed_->size() : all_.size());
  for (size_t i = 0; i < tools.size(); ++i) tools[i] = &all_[allowed_ ? (*allowed_)[i] : i];
  return tools;
}

}  // namespace bramble
