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

// This process's cgroup and its ancestors, since a limit on any of them applies. Covers versions 1 and 2.
std::vector<std::filesystem::path> cgroup_folders(const std::filesystem::path& root);

}  // namespace bramble
