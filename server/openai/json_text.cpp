#include "server/openai/json_text.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "server/openai/api_error.h"

namespace bramble {
namespace {

// The offset of the quote that closes the string opened at `offset`, or one past the text.
size_t end_of_string(std::string_view text, size_t offset) {
  for (++offset; offset < text.size() && text[offset] != '"'; ++offset) {
    if (text[offset] == '\\') ++offset;
  }
  return offset;
}

// Returns the limit that the text breaks, if any. The parser has no limits of its own.
std::string broken_limit(std::string_view text) {
  std::vector<size_t> members;  // so far, of each open array or object
  size_t values = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char symbol = text[i];
    if (symbol == '"') {
      i = end_of_string(text, i);
    } else if (symbol == '[' || symbol == '{') {
      members.push_back(0);
      ++values;
      if (members.size() > max_json_depth) return fmt::format("{} levels of nesting", max_json_depth);
    } else if (symbol == ',') {
      ++values;
    } else if (members.empty()) {
      continue;
    } else if (symbol == ']' || symbol == '}') {
      members.pop_back();
    } else if (symbol == ':' && ++members.back() > max_json_members) {
      return fmt::format("{} keys in one object", max_json_members);
    }
    if (values > max_json_values) return fmt::format("{} values", max_json_values);
  }
  return "";
}

// The library's message, less its own error number and any long quotation of the input.
std::string_view reason_of(const Json::exception& error) {
  std::string_view reason = error.what();
  if (const size_t end = reason.find("] "); end != std::string_view::npos) reason.remove_prefix(end + 2);
  return reason.substr(0, reason.find("; last read")).substr(0, 300);
}

}  // namespace

Json parse_json(std::string_view text, const std::string& param) {
  const std::string subject = param.empty() ? "the body" : param;
  if (const std::string limit = broken_limit(text); !limit.empty()) {
    throw ApiError(400, fmt::format("{} has more than {}", subject, limit), param, "invalid_json");
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw ApiError(400, fmt::format("{} is not valid JSON: {}", subject, reason_of(error)), param,
                   "invalid_json");
  }
}

std::string print_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string quote_briefly(std::string_view text) {
  constexpr size_t max_size = 80;
  return print_json(std::string(text.substr(0, max_size)) + (text.size() > max_size ? "..." : ""));
}

}  // namespace bramble
