#pragma once

#include <string_view>

#include "engine/text/jinja/syntax.h"

namespace bramble::jinja {

// Throws TemplateError.
Block parse(std::string_view source);

}  // namespace bramble::jinja
