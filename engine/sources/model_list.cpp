#include "engine/sources/model_list.h"

#include <algorithm>
#include <filesystem>

#include "engine/formats/hugging_face/folder.h"
#include "engine/io/file.h"
#include "engine/sources/hub/name.h"

namespace bramble {
namespace {

// As deep as other programs keep theirs: PUBLISHER/MODEL/FILE. It also ends a loop of links.
constexpr size_t deepest_model_folder = 2;

void find_models(const std::filesystem::path& folder, size_t depth, std::vector<std::string>& found) {
  if (is_file(folder / hf_weights_file) || is_file(folder / hf_index_file)) return found.push_back(folder);
  std::vector<std::string> files;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.')) continue;
    if (!is_folder(entry.path())) {
      files.push_back(name);
    } else if (depth < deepest_model_folder) {
      find_models(entry.path(), depth + 1, found);
    }
  }
  for (const std::string& name : hub::gguf_models(files)) found.push_back(folder / name);
}

}  // namespace

std::vector<std::string> models_named_by(const std::string& entry) {
  std::vector<std::string> found;
  if (is_folder(entry)) find_models(entry, 0, found);
  std::ranges::sort(found);
  return found.empty() ? std::vector{entry} : found;
}

}  // namespace bramble
