// What the operators, subscripts and iteration do. All throw Fault.
#pragma once

#include <string_view>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

// + - * / // % ** ~
Value apply_binary(std::string_view sign, const Value& a, const Value& b);
// == != < <= > >= in, and "not in"
bool apply_comparison(std::string_view sign, const Value& a, const Value& b);
// A number's integer part.
Value truncate(const Value& number);

// `subject.name` prefers a method to an item, and `subject[key]` an item to a method.
Value get_attribute(const Value& subject, const Value& name);
Value get_item(const Value& subject, const Value& key);
Value get_slice(const Value& subject, const Value& start, const Value& stop, const Value& step);

size_t length_of(const Value& value);
// A list of what a loop over the value visits: items, keys or characters.
Value iterate(const Value& value);
// A mapping's (key, value) tuples.
List pairs_of(const Dict& dict);

}  // namespace bramble::jinja
