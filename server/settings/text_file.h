// Text files as editors really save them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace bramble {

constexpr size_t max_text_bytes = size_t{64} << 20U;

// Both read stdin for "-", and throw std::runtime_error, naming the file as `kind`, such as "the prompt
// file".

std::string read_bytes(const std::filesystem::path& path, std::string_view kind);

// Drops a byte-order mark and turns CRLF into LF.
std::string read_text_file(const std::filesystem::path& path, std::string_view kind);

}  // namespace bramble
