// Reads messages from the terminal on stdin, through libedit.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

namespace bramble {

// For one thread, which has a UTF-8 locale while this lives.
class LineEditor {
 public:
  // With an empty path, the history lasts only as long as this object.
  LineEditor(const std::filesystem::path& history_file, std::stop_token stop);
  ~LineEditor();

  // Valid UTF-8, of any number of lines; empty after Ctrl-C. None after Ctrl-D or a stop.
  std::optional<std::string> read();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace bramble
