#include "engine/cpu/system_files.h"

#include <algorithm>
#include <charconv>
#include <fstream>

namespace bramble {

namespace fs = std::filesystem;

std::vector<std::string> words_of(const fs::path& path) {
  std::ifstream file(path);
  std::vector<std::string> words;
  for (std::string word; file >> word;) words.push_back(word);
  return words;
}

std::string word_in(const fs::path& path) {
  const std::vector<std::string> words = words_of(path);
  return words.empty() ? "" : words.front();
}

std::optional<uint64_t> number_at(const std::vector<std::string>& words, size_t index) {
  if (index >= words.size()) return std::nullopt;
  const std::string& word = words[index];
  uint64_t value = 0;
  if (std::from_chars(word.data(), word.data() + word.size(), value).ec != std::errc{}) return std::nullopt;
  return value;
}

std::optional<uint64_t> number_in(const fs::path& path) {
  return number_at(words_of(path), 0);
}

std::optional<uint64_t> number_after(const fs::path& path, const std::string& key) {
  const auto words = words_of(path);
  return number_at(words, static_cast<size_t>(std::ranges::find(words, key) - words.begin()) + 1);
}

std::vector<fs::path> cgroup_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {  // "ID:CONTROLLERS:PATH"
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1));
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

}  // namespace bramble
