// What the user has typed in earlier chats: a file with a JSON object on each line, for its owner alone.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace bramble {

constexpr size_t max_history_entries = 1000;

// Chats may share the file. A fault is logged once, and ends the saving but not the chat.
class InputHistory {
 public:
  // With an empty path, nothing is read or written.
  explicit InputHistory(std::filesystem::path path) : path_(std::move(path)) {}

  // Oldest first. Lines that are damaged or of another version are skipped.
  std::vector<std::string> load();
  void append(const std::string& text);

 private:
  void give_up(const std::exception& error);

  std::filesystem::path path_;
  bool ends_within_line_ = false;  // after a power cut or an editor
};

}  // namespace bramble
