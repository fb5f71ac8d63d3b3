// Python's two ways to fill in a format string.
#pragma once

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

// format % values, where `values` is a tuple, a mapping or a single value.
Value format_percent(const MarkedText& format, const Value& values);
// format.format(arguments)
Value format_braces(const MarkedText& format, const Arguments& arguments);

}  // namespace bramble::jinja
