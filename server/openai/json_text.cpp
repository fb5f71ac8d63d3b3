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

// Adds to `values`, and returns the limit that the text breaks, if any. The library has no limits of its own.
std::string broken_limit(std::string_view text, size_t& values) {
  std::vector<size_t> members;  // so far, of each open array or object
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

Json JsonParser::parse_body(std::string_view text) {
  if (const std::string limit = broken_limit(text, values_); !limit.empty()) {
    throw ApiError(400, fmt::format("the body has more than {}", limit), "", "invalid_json");
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw ApiError(400, fmt::format("the body is not valid JSON: {}", reason_of(error)), "", "invalid_json");
  }
}

Json JsonParser::parse_or_keep(const std::string& text, const std::string& param) {
  const std::string limit = broken_limit(text, values_);
  if (values_ > max_json_values) {
    throw ApiError(400, fmt::format("with the JSON in {}, the body has more than {}", param, limit), param,
                   "invalid_json");
  }
  if (!limit.empty()) return text;
  Json parsed = Json::parse(text, nullptr, false);
  if (parsed.is_discarded()) return text;
  return parsed;
}

Json parse_json(std::string_view text) {
  return JsonParser().parse_body(text);
}

std::string print_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string quote_briefly(std::string_view text) {
  constexpr size_t max_size = 80;
  return print_json(std::string(text.substr(0, max_size)) + (text.size() > max_size ? "..." : ""));
}

}  // namespace bramble
