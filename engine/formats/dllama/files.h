// distributed-llama's files: a model (.m) and its tokenizer (.t). These throw std::invalid_argument.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/formats/model_description.h"

namespace bramble {

inline constexpr size_t dllama_largest_header = 1024;

// `head` is the start of a file. The older formats count too, so that they can be refused by name.
bool is_dllama_model(std::string_view head);
bool is_dllama_tokenizer(std::string_view head);

// Leaves the name, the vocabulary and the tensors' `file` empty.
ModelDescription parse_dllama_model(std::string_view head, uint64_t file_size);

Vocabulary parse_dllama_tokenizer(std::string_view bytes);

}  // namespace bramble
