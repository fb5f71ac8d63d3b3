#include "server/api/chat/messages.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace bramble {

Json tool_result(const std::string& call_id, std::string content) {
  return {{"role", "tool"}, {"content", std::move(content)}, {"tool_call_id", call_id}};
}

Json tool_call(const std::string& id, const std::string& name, Json arguments) {
  return {
      {"id", id}, {"type", "function"}, {"function", {{"name", name}, {"arguments", std::move(arguments)}}}};
}

// Templates expect an object, and would encode a string twice. Text that is not JSON, which a model may well
// have written, stays as it is.
Json read_arguments(const Field& arguments, JsonParser& parser) {
  if (!arguments) return Json::object();
  if (arguments.json().is_object()) return arguments.json();
  const std::string& text = arguments.string();
  if (text.empty()) return Json::object();
  return parser.parse_or_keep(text, arguments.name());
}

std::string left_out(std::string_view what) {
  return fmt::format("[{} was left out here, because you can read only text.]", what);
}

bool has_content(const Json& message) {
  return !message["content"].get_ref<const std::string&>().empty();
}

}  // namespace bramble
