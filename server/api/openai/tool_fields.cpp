#include "server/api/openai/tool_fields.h"

#include <fmt/format.h>

#include "server/api/answer_parts.h"
#include "server/api/api_error.h"
#include "server/http/quote.h"

namespace bramble::openai {
namespace {

std::string within_namespace(const std::string& name_space, const std::string& name) {
  return name_space.empty() || name_space.ends_with("__") ? name_space + name : name_space + "__" + name;
}

// The part of a tool, or of a reference to one, that has its name.
Field definition_of(const Field& tool) {
  const std::string type = tool["type"].string_or("function");
  if (type == "function" || type == "custom") return tool.inner(type);
  throw unsupported(tool["type"].name(), fmt::format("a tool of type {}", quote_briefly(type)));
}

// A regular expression is enforced. Lark's grammars are left to the model.
Json custom_parameters(const Field& format) {
  Json input{{"type", "string"}, {"description", "The whole input, as plain text"}};
  if (format["type"].string_or("text") != "text") {
    format["type"].one_of({"text", "grammar"});
    const Field grammar = format.inner("grammar");
    const std::string definition = grammar["definition"].string();
    if (grammar["syntax"].one_of({"lark", "regex"}) == 0) {
      input["description"] = "The whole input, as plain text that follows this Lark grammar:\n" + definition;
    } else {
      input["pattern"] = fmt::format("^(?:{})$", definition);
    }
  }
  return {{"type", "object"},
          {"properties", {{"input", std::move(input)}}},
          {"required", Json::array({"input"})},
          {"additionalProperties", false}};
}

// `preface` goes before its description.
void add_tool_entry(const Field& entry, const std::string& name_space, const std::string& preface,
                    ToolSet& tools, CallForms& forms) {
  const Field definition = definition_of(entry);
  Tool tool = read_tool(definition);
  const CallForm form{tool.name, name_space, entry["type"].string_or("") == "custom"};
  if (entry["function"]) tool.function = definition.object();
  if (form.is_custom) tool.function["parameters"] = custom_parameters(definition["format"]);
  if (!preface.empty()) {
    tool.function["description"] = preface + "\n\n" + definition["description"].string_or("");
  }
  tool.function["name"] = tool.name = within_namespace(name_space, form.name);
  forms.emplace(tool.name, form);
  tools.add(std::move(tool), definition["name"]);
}

void apply_tool_choice(const Field& choice, ToolSet& tools) {
  if (choice.json().is_string()) {
    choice.one_of({"none", "auto", "required"});
    tools.must_call = choice.string() == "required";
    // A model that is shown tools will call them.
    if (choice.string() == "none") tools = {};
  } else if (choice["type"].string() == "allowed_tools") {
    const Field allowed = choice.inner("allowed_tools");
    tools.must_call = allowed["mode"].one_of({"auto", "required"}) == 1;
    tools.allow_none();
    for (const Field& tool : allowed["tools"].items(max_tools)) {
      tools.allow(function_name(definition_of(tool)), definition_of(tool)["name"]);
    }
  } else {
    tools.require(function_name(definition_of(choice)), definition_of(choice)["name"]);
  }
  tools.check_choice(choice);
}

}  // namespace

ToolSet read_tool_fields(const Field& body, CallForms& forms) {
  ToolSet tools;
  tools.parallel = body["parallel_tool_calls"].boolean_or(true);
  for (const Field& entry : body["tools"].items_or_none(max_tools)) {
    if (entry["type"].string_or("") != "namespace") {
      add_tool_entry(entry, "", "", tools, forms);
      continue;
    }
    // It may be a server's long instructions, so only the first tool gets it.
    std::string description = entry["description"].string_or("");
    for (const Field& member : entry["tools"].items(max_tools)) {
      add_tool_entry(member, entry["name"].string(), std::exchange(description, ""), tools, forms);
    }
  }
  if (const Field choice = body["tool_choice"]) apply_tool_choice(choice, tools);
  return tools;
}

std::string function_name(const Field& reference) {
  return within_namespace(reference["namespace"].string_or(""), reference["name"].string());
}

Json custom_arguments(const std::string& input) {
  return {{"input", input}};
}

std::string custom_input(const std::string& arguments) {
  constexpr size_t longest_escape = 12;  // a surrogate pair
  for (size_t cut = 0; cut <= std::min(longest_escape, arguments.size()); ++cut) {
    for (const char* closing : {"", "}", "\"}"}) {
      const std::optional<Json> whole =
          whole_arguments(arguments.substr(0, arguments.size() - cut) + closing);
      if (whole) return whole->value("input", "");
    }
  }
  return "";
}

}  // namespace bramble::openai
