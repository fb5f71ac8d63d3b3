// A llamafile is a program that is also a ZIP archive, with a GGUF stored in it uncompressed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace bramble {

// `head` is the start of a file.
bool may_be_llamafile(std::string_view head);

// Gives `most` bytes from `offset`, or fewer where the file ends.
using ReadBytes = std::function<std::string(uint64_t offset, size_t most)>;

// Where the model's GGUF starts. Throws std::invalid_argument.
uint64_t find_gguf_in_llamafile(uint64_t file_size, const ReadBytes& read);

}  // namespace bramble
