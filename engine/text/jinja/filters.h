// What may follow `|`.
#pragma once

#include <string_view>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

bool has_filter(std::string_view name);
// Throws Fault, also for an unknown name.
Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments);

}  // namespace bramble::jinja
