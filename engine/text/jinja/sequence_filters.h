// The filters that work on lists and mappings.
#pragma once

#include <string_view>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

const Builtin* find_sequence_filter(std::string_view name);

}  // namespace bramble::jinja
