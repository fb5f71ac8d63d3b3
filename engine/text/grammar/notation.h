// Ways to write JSON's values. Most models write the arguments of a call as JSON, but not all.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/grammar/symbol_set.h"

namespace bramble {

// A way to write a string.
struct Quoting {
  enum class Escapes {
    json,
    python,
    none,  // the string ends at the first `close`
  };

  std::string_view open;
  std::string_view close;  // with escapes, its first byte is the quote
  Escapes escapes = Escapes::none;
  // If there are any: a quote ends the string only before one of these bytes, and is text elsewhere.
  std::string_view ends_before;
  // With JSON's escapes: a marker that would end what the string stands in.
  std::string_view outer_close;

  // What the string cannot hold, if anything.
  std::string_view excluded() const { return escapes == Escapes::none ? close : outer_close; }
};

// The defaults are JSON's. Arrays and numbers are written as in JSON by all.
struct Notation {
  // A string without an opening quote cannot be told from other values but by its schema. Every value then
  // ends with a line break and that string's `close`.
  std::vector<Quoting> strings{{"\"", "\"", Quoting::Escapes::json}};
  // Of an object's members, each with the sign that parts it from the value.
  std::vector<Quoting> names{{"\"", "\":", Quoting::Escapes::json}};
  std::string_view open = "{";
  std::string_view separator = ",";
  std::string_view close = "}";
  bool has_space_before_close = true;
  bool has_python_words = false;    // True, False and None, beside JSON's
  bool has_free_order = false;      // of members, if few are required; else they come in the schema's order
  bool sorts_names = false;         // or in alphabetical order
  const Notation* inner = nullptr;  // of members and items, if it is not this one

  const Notation& inside() const { return inner != nullptr ? *inner : *this; }
  bool is_untyped() const { return strings[0].open.empty(); }
};

const Notation& json_notation();

// Python's word for true, false or null, and the reverse. Any other text comes back as it is.
std::string_view python_word(std::string_view json_word);
std::string_view json_word(std::string_view python_word);

// What a name without an opening quote may begin with.
SymbolSet first_of_bare_names();
// One byte of a string, as it stands between these quotes.
std::string escaped_byte(char byte, const Quoting& quoting);
// None if the string cannot hold the text.
std::optional<std::string> in_quotes(std::string_view text, const Quoting& quoting);
// On one line and spaced as by Python, which is how models write it. For notations that have escapes.
std::string written_in(const Notation& notation, const nlohmann::ordered_json& value);

}  // namespace bramble
