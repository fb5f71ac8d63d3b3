// JSON Schema's string formats.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/text/grammar/json_schema.h"

namespace bramble {

// The usual spellings of a format, which strict validators also take. A guide has more, among them those
// that pydantic means by the same name.
struct StringFormat {
  std::string pattern;
  size_t most_characters = SIZE_MAX;
};

// Nothing for a name that JSON Schema does not define, such as "password", since that asserts nothing. Throws
// Unenforceable for one that it does define and that is not supported.
std::optional<StringFormat> find_string_format(std::string_view name, SchemaUse use);

}  // namespace bramble
