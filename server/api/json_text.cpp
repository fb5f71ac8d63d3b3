#include "server/api/json_text.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "engine/io/json_line.h"
#include "server/api/api_error.h"

namespace bramble {
namespace {

// A binary value holds printed text.
void append_json(const Json& value, std::string& text) {
  if (value.is_binary()) {
    text.append(reinterpret_cast<const char*>(value.get_binary().data()), value.get_binary().size());
  } else if (value.is_structured()) {
    text += value.is_array() ? '[' : '{';
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (item != value.begin()) text += ',';
      if (value.is_object()) text.append(json_line(Json(item.key()))).push_back(':');
      append_json(*item, text);
    }
    text += value.is_array() ? ']' : '}';
  } else {
    text += json_line(value);
  }
}

}  // namespace

Json JsonParser::parse_body(std::string_view text) {
  if (std::optional<Json> tree = reader_.read(text)) return std::move(*tree);
  throw ApiError(400, "the body " + reader_.fault(), "", "invalid_json");
}

Json JsonParser::parse_or_keep(const std::string& text, const std::string& param) {
  if (std::optional<Json> tree = reader_.read(text)) return std::move(*tree);
  if (!reader_.has_too_many_values()) return text;
  throw ApiError(400, fmt::format("with the JSON in {}, the body {}", param, reader_.fault()), param,
                 "invalid_json");
}

Json parse_json(std::string_view text) {
  return JsonParser().parse_body(text);
}

std::string print_json(const Json& value) {
  std::string text;
  append_json(value, text);
  return text;
}

Json printed(const Json& value) {
  const std::string text = print_json(value);
  return Json::binary(std::vector<uint8_t>(text.begin(), text.end()));
}

}  // namespace bramble
