// Chat templates for models that bring none.
#pragma once

#include <string_view>

#include "engine/formats/vocabulary.h"

namespace bramble {

struct FallbackTemplate {
  std::string_view name;
  std::string_view source;
};

// The format that the vocabulary's tokens point to, else ChatML.
FallbackTemplate fallback_template(const Vocabulary& vocabulary);

}  // namespace bramble
