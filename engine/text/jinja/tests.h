// What may follow `is`.
#pragma once

#include <string_view>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

// Throws Fault, also for an unknown name.
bool apply_test(std::string_view name, const Value& value, const Arguments& arguments);

}  // namespace bramble::jinja
