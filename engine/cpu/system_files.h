// Reads the small text files of /proc and /sys. A missing file reads as empty.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace bramble {

std::vector<std::string> words_of(const std::filesystem::path& path);
std::string word_in(const std::filesystem::path& path);

// Nothing for "max" and -1, which both mean "no limit".
std::optional<uint64_t> number_at(const std::vector<std::string>& words, size_t index);
std::optional<uint64_t> number_in(const std::filesystem::path& path);
std::optional<uint64_t> number_after(const std::filesystem::path& path, const std::string& key);

}  // namespace bramble
