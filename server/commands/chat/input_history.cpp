#include "server/commands/chat/input_history.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "engine/io/file.h"
#include "engine/io/json_reader.h"
#include "server/commands/process/console.h"

namespace bramble {
namespace {

constexpr int history_version = 1;

}  // namespace

std::vector<std::string> InputHistory::load() try {
  if (!is_file(path_)) return {};
  std::vector<std::string> lines;
  const std::string saved = read_whole_file(path_);
  ends_within_line_ = !saved.empty() && !saved.ends_with('\n');
  std::istringstream text(saved);
  for (std::string line; std::getline(text, line);) lines.push_back(std::move(line));
  // Seldom, since a line that another chat adds meanwhile is lost.
  if (lines.size() > 2 * max_history_entries) {
    lines.erase(lines.begin(), lines.end() - max_history_entries);
    const NewFile file(path_, /*is_private=*/true);
    file.write(fmt::format("{}\n", fmt::join(lines, "\n")));
    file.commit();
    ends_within_line_ = false;
  }
  std::vector<std::string> entries;
  for (const std::string& line : lines) {
    auto entry = JsonReader().read(line).value_or(nullptr);
    if (entry.is_object() && entry["version"] == history_version && entry["text"].is_string()) {
      entries.push_back(entry["text"]);
    }
  }
  return entries;
} catch (const std::runtime_error& error) {
  give_up(error);
  return {};
}

void InputHistory::append(const std::string& text) try {
  if (path_.empty()) return;
  std::filesystem::create_directories(path_.parent_path());
  const nlohmann::ordered_json entry{{"version", history_version}, {"text", text}};
  const std::string lead = std::exchange(ends_within_line_, false) ? "\n" : "";
  Descriptor(path_, O_WRONLY | O_CREAT | O_APPEND, /*is_private=*/true).write(lead + entry.dump() + "\n");
} catch (const std::runtime_error& error) {
  give_up(error);
}

void InputHistory::give_up(const std::exception& error) {
  log_warning(fmt::format("what you type is not saved ({}); choose another --cache-dir, or add --no-history",
                          error.what()));
  path_.clear();
}

}  // namespace bramble
