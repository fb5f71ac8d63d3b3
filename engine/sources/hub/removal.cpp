#include "engine/sources/hub/removal.h"

#include <fmt/format.h>

#include "engine/sources/hub/model_cache.h"

namespace bramble::hub {
namespace {

namespace fs = std::filesystem;

// An unfinished download is listed under a guessed name, so the name that began it is also taken.
bool may_have_begun(const Name& name, const CachedModel& model, bool is_alone) {
  if (!model.refs.empty() || model.model_file.empty()) return false;
  if (!name.file.empty()) return name.file == model.model_file;
  return (is_alone || !name.quant.empty()) && choose_gguf(name, {model.model_file});
}

std::optional<CachedModel> find_cached(const fs::path& cache_dir, const Name& name) {
  const std::vector<CachedModel> models = cached_models(cache_dir, name);
  for (const CachedModel& model : models) {
    if (to_string(model.name) == to_string(name)) return model;
  }
  for (const CachedModel& model : models) {
    if (may_have_begun(name, model, models.size() == 1)) return model;
  }
  return std::nullopt;
}

std::unique_ptr<Descriptor> lock_to_delete(const fs::path& cache_dir, const Name& name,
                                           const std::stop_token& stop) {
  const fs::path folder = downloads_folder(cache_dir) / name.owner / name.model;
  if (const std::optional<fs::path> link = find_linked_folder(cache_dir, name)) {
    throw_file_error(*link, fmt::format("this is a link to {}, and nothing is deleted through a link",
                                        fs::read_symlink(*link).string()));
  }
  try {
    return ModelCache(cache_dir, name).lock(stop);
  } catch (const Unavailable&) {
    throw_file_error(folder, "cannot delete from it, as it is read-only or belongs to another user");
  }
}

// The lock, refs/ and snapshots/ stay, since a download may be waiting for them.
void delete_files(const CachedModel& model, const fs::path& snapshots) {
  // Refs go first, so that an interruption leaves an unfinished download and not a damaged model.
  for (const fs::path& ref : model.refs) fs::remove(ref);
  for (const fs::path& file : model.own_files) {
    fs::remove(file);
    std::error_code not_empty;
    fs::path folder = file.parent_path();
    while (folder != snapshots && fs::remove(folder, not_empty)) folder = folder.parent_path();
  }
}

}  // namespace

std::optional<CachedModel> remove_model(const fs::path& cache_dir, const Name& name,
                                        const std::stop_token& stop) try {
  // Asked before the lock too, since taking it would make folders for a misspelt name.
  if (!find_cached(cache_dir, name)) return std::nullopt;
  const std::unique_ptr<Descriptor> lock = lock_to_delete(cache_dir, name, stop);
  std::optional<CachedModel> model = find_cached(cache_dir, name);
  if (model) delete_files(*model, fs::absolute(lock->path().parent_path() / "snapshots"));
  return model;
} catch (const fs::filesystem_error& error) {
  throw_file_error(error.path1(), "cannot delete it: " + error.code().message());
}

}  // namespace bramble::hub
