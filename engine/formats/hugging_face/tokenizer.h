// Hugging Face's tokenizer.json, mapped onto the tokenizers that GGUF knows.
#pragma once

#include <string_view>

#include "engine/formats/vocabulary.h"

namespace bramble {

// The end tokens and the chat template are in other files. Throws std::invalid_argument, also for a pipeline
// that no supported tokenizer reproduces.
Vocabulary parse_tokenizer_json(std::string_view text);

}  // namespace bramble
