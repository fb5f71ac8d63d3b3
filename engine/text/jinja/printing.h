// Values as text, the way Python writes them.
#pragma once

#include <optional>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

// str(value); an undefined value gives the empty string.
Value to_string(const Value& value);
Value to_repr(const Value& value);

// The arguments of json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<MarkedText> indent;
  MarkedText item_separator{", "};
  MarkedText key_separator{": "};
};
Value to_json(const Value& value, const JsonStyle& style);

}  // namespace bramble::jinja
