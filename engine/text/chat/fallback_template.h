// Chat templates for models that bring none, or only the name of one.
#pragma once

#include <string>
#include <string_view>

#include "engine/formats/vocabulary.h"

namespace bramble {

struct FallbackTemplate {
  std::string_view name;
  std::string source;
};

// The format that the vocabulary's tokens point to, else ChatML.
FallbackTemplate fallback_template(const Vocabulary& vocabulary);

// The source of the format that llama.cpp calls by this name. Throws TemplateError if it is not known here.
std::string named_template(std::string_view name, const Vocabulary& vocabulary);

}  // namespace bramble
