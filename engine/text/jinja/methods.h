// The methods of strings, lists and mappings.
#pragma once

#include <optional>
#include <string_view>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

// The method bound to `self`. One that would change it is undefined, as in Jinja2's immutable sandbox.
std::optional<Value> find_method(const Value& self, std::string_view name);

}  // namespace bramble::jinja
