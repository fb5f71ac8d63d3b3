// Parsing and printing JSON that may come from anyone.
#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "engine/io/json_reader.h"

namespace bramble {

// Ordered, because a template prints a tool's schema in the order it was given.
using Json = nlohmann::ordered_json;

constexpr size_t max_json_members = 4096;   // of one object, whose lookups are linear
constexpr size_t max_json_values = 300000;  // each takes many times its text in memory

// Parses the texts of one request, which share max_json_values. Both methods throw ApiError.
class JsonParser {
 public:
  Json parse_body(std::string_view text);
  // For JSON within the string that `param` names. Text that cannot be parsed stays a string.
  Json parse_or_keep(const std::string& text, const std::string& param);

 private:
  JsonReader reader_{JsonLimits{.members = max_json_members, .values = max_json_values}};
};

// For a body with no JSON within its strings.
Json parse_json(std::string_view text);

// One line of valid UTF-8, whatever the strings hold.
std::string print_json(const Json& value);
// Stands for the value in a tree that is only to be printed, in a fraction of the memory.
Json printed(const Json& value);

}  // namespace bramble
