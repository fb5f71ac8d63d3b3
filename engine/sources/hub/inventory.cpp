#include "engine/sources/hub/inventory.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "engine/formats/gguf/container.h"
#include "engine/io/file.h"
#include "engine/io/letter_case.h"
#include "engine/io/model_error.h"
#include "engine/io/parsing.h"
#include "engine/io/url.h"
#include "engine/sources/hub/model_cache.h"

namespace bramble::hub {
namespace {

namespace fs = std::filesystem;

using CacheState = CachedModel::State;

// Sorted, and empty if there is no such folder.
std::set<std::string> names_in(const fs::path& folder) {
  std::error_code failure;
  const fs::directory_iterator entries(folder, failure);
  if (failure && failure != std::errc::no_such_file_or_directory && failure != std::errc::not_a_directory) {
    throw fs::filesystem_error("cannot read it", folder, failure);
  }
  std::set<std::string> names;
  for (const fs::directory_entry& entry : entries) names.insert(entry.path().filename());
  return names;
}

// Everything below `folder` but folders. A link counts as a file, whatever it leads to.
std::set<fs::path> files_below(const fs::path& folder) {
  std::set<fs::path> files;
  for (const std::string& name : names_in(folder)) {
    if (fs::is_directory(fs::symlink_status(folder / name))) {
      files.merge(files_below(folder / name));
    } else {
      files.insert(folder / name);
    }
  }
  return files;
}

// A name is of use only if the user can type it back.
std::optional<Name> if_typable(const Name& name) {
  std::optional<Name> parsed = parse_name(to_string(name));
  if (parsed && to_string(*parsed) != to_string(name)) parsed.reset();
  return parsed;
}

// The reverse of ref_for in fetch.cpp. Nothing for any other file, such as a ref that was never committed.
std::optional<Name> name_of_ref(Name name, const std::string& ref) {
  const size_t first = ref.find('@');
  const std::string variant = ref.substr(0, first);
  if (variant.empty()) return std::nullopt;
  if (variant != "default" && variant != "vocabulary") name.quant = variant;
  if (first == std::string::npos) return if_typable(name);
  const size_t second = ref.find('@', first + 1);
  if (second == std::string::npos) return std::nullopt;
  name.revision = percent_decode(ref.substr(first + 1, second - first - 1));
  const std::string path = percent_decode(ref.substr(second + 1));
  if (!path.empty() && !path.ends_with('/') && !is_model_file(path)) return std::nullopt;
  (is_model_file(path) ? name.file : name.folder) = path;
  return if_typable(name);
}

// The last word of a GGUF's name that looks like Q4_K_M, IQ2_XS or BF16; empty if there is none.
std::string quant_in(const std::string& file) {
  std::string words = upper_case(gguf_stem(file));
  while (!words.empty()) {
    const size_t separator = words.find_last_of("-./");
    std::string word = words.substr(separator + 1);
    const size_t digit = word.find_first_of("0123456789");
    for (const char* letters : {"Q", "IQ", "TQ", "F", "BF", "MXFP"}) {
      if (digit != std::string::npos && word.substr(0, digit) == letters) return word;
    }
    words.resize(separator == std::string::npos ? 0 : separator);
  }
  return "";
}

// Counts a file with several names once.
class DiskUsage {
 public:
  // Follows links.
  void add(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    Inode& inode = inodes_[{status.st_dev, status.st_ino}];
    inode.bytes = status.st_size;
    inode.has_other_names = ++inode.names_added < status.st_nlink;
  }

  uint64_t bytes() const {
    uint64_t sum = 0;
    for (const auto& [id, inode] : inodes_) sum += inode.bytes;
    return sum;
  }

  uint64_t bytes_without_other_names() const {
    uint64_t sum = 0;
    for (const auto& [id, inode] : inodes_) sum += inode.has_other_names ? 0 : inode.bytes;
    return sum;
  }

 private:
  struct Inode {
    uint64_t bytes = 0;
    uint64_t names_added = 0;
    bool has_other_names = false;
  };

  std::map<std::pair<dev_t, ino_t>, Inode> inodes_;
};

// Divides the files of one repository among its models.
class RepositorySurvey {
 public:
  RepositorySurvey(const fs::path& folder, Name repository)
      : repository_(std::move(repository)),
        snapshots_(folder / "snapshots"),
        stored_(files_below(snapshots_)) {
    // "default" sorts before "vocabulary", which shares its name.
    for (const std::string& ref : names_in(folder / "refs")) {
      const std::optional<Name> name = name_of_ref(repository_, ref);
      if (name && !is_folder(folder / "refs" / ref)) add_ref(*name, folder / "refs" / ref);
    }
    for (const fs::path& path : stored_) {
      if (!users_.contains(path)) add_unrecorded(path);
    }
  }

  std::vector<CachedModel> models() const {
    std::vector<CachedModel> found;
    found.reserve(entries_.size());
    for (const auto& [text, entry] : entries_) found.push_back(measured(entry));
    return found;
  }

 private:
  struct Entry {
    CachedModel model;
    std::set<std::string> recorded;  // within a snapshot
    std::set<fs::path> paths;        // of its files, and of any links to folders on the way to them
  };

  Entry& entry_for(const Name& name) {
    Entry& entry = entries_[to_string(name)];
    entry.model.name = name;
    return entry;
  }

  void use(Entry& entry, const fs::path& file) {
    for (fs::path path = file; path != snapshots_; path = path.parent_path()) {
      if (path != file && !stored_.contains(path)) continue;
      if (entry.paths.insert(path).second) ++users_[path];
    }
  }

  // Fills the entry's files. Returns what is wrong, if anything.
  std::string read_files(Entry& entry, const fs::path& ref, fs::path& first_file) {
    std::vector<std::string> lines;
    try {
      lines = read_ref(ref);
    } catch (const ModelError& error) {
      return error.what();
    }
    if (lines.empty() || !std::ranges::all_of(lines, is_contained_path)) {
      return fmt::format("{}: this is not a list of its files; pull it again", ref.string());
    }
    std::string fault;
    for (size_t i = 1; i < lines.size(); ++i) {
      const fs::path path = snapshots_ / lines[0] / lines[i];
      entry.recorded.insert(lines[i]);
      use(entry, path);
      std::error_code failure;
      if (fs::is_regular_file(path, failure)) continue;
      fault = failure == std::errc::permission_denied
                  ? fmt::format("{}: {}", path.string(), failure.message())
                  : fmt::format("the file {} is missing; pull it again", quote(lines[i]));
    }
    first_file = snapshots_ / lines[0] / lines[1];
    if (is_model_file(lines[1])) entry.model.model_file = lines[1];
    if (entry.model.name.file.empty() && starts_as_companion(lines[1])) {
      return "it is a draft head, not the model; pull it again";
    }
    return fault;
  }

  void add_ref(const Name& name, const fs::path& ref) {
    Entry& entry = entry_for(name);
    CachedModel& model = entry.model;
    model.refs.push_back(ref);
    fs::path first_file;
    const std::string fault = read_files(entry, ref, first_file);
    if (model.refs.size() > 1) return;
    model.fault = fault;
    if (!fault.empty()) {
      model.state = CacheState::damaged;
    } else if (ref.filename().string().starts_with("vocabulary") && model.model_file.empty()) {
      model.state = CacheState::tokenizer_only;
    } else {
      model.state = CacheState::whole;
      model.path = model.model_file.empty() ? first_file.parent_path() : first_file;
    }
  }

  // A name that would download this file. The cache does not say which name did, nor at which revision.
  Name name_for_model_file(const std::string& file) const {
    Name by_quant = repository_;
    by_quant.quant = quant_in(file);
    if (!by_quant.quant.empty() && choose_gguf(by_quant, {file}) && if_typable(by_quant)) {
      const auto taken = entries_.find(to_string(by_quant));
      const std::string other = taken == entries_.end() ? "" : taken->second.model.model_file;
      if (other.empty() || other == file) return by_quant;
    }
    Name by_link = repository_;
    by_link.file = file;
    return if_typable(by_link).value_or(repository_);
  }

  // What an unfinished download has left, or an update that could not delete the older snapshot.
  void add_unrecorded(const fs::path& path) {
    std::string file = path.lexically_relative(snapshots_);
    file.erase(0, file.find('/') + 1);  // the commit
    if (file.ends_with(".partial")) file.resize(file.rfind('.'));
    const fs::path target = path.parent_path() / fs::path(file).filename();
    for (auto& [text, entry] : entries_) {
      const bool is_updated = entry.model.name.revision == "main" && entry.recorded.contains(file);
      if (is_updated || entry.paths.contains(target)) use(entry, path);
    }
    if (users_.contains(path)) return;

    const std::string model_file = is_model_file(file) ? gguf_part_names(file).front() : "";
    Entry& entry = entry_for(model_file.empty() ? repository_ : name_for_model_file(model_file));
    use(entry, path);
    CachedModel& model = entry.model;
    if (model.state == CacheState::tokenizer_only) model.state = CacheState::unfinished;
    if (model.state != CacheState::unfinished) return;
    if (!model_file.empty()) model.model_file = model_file;
    if (file == "config.json" && path == target) model.path = path.parent_path();
  }

  CachedModel measured(const Entry& entry) const {
    CachedModel model = entry.model;
    DiskUsage all;
    DiskUsage own;
    DiskUsage linked;
    for (const fs::path& path : entry.paths) {
      const bool is_stored = stored_.contains(path);
      const bool is_own = is_stored && users_.at(path) == 1;
      if (is_own) model.own_files.push_back(path);
      all.add(path);
      if (std::error_code gone; !is_stored || fs::is_symlink(path, gone)) {
        linked.add(path);
      } else if (is_own) {
        own.add(path);
      }
    }
    model.bytes = all.bytes();
    model.freeable_bytes = own.bytes_without_other_names();
    model.linked_bytes = linked.bytes();
    return model;
  }

  Name repository_;
  fs::path snapshots_;
  std::set<fs::path> stored_;
  std::map<std::string, Entry> entries_;  // by name
  std::map<fs::path, size_t> users_;      // how many entries have each path
};

}  // namespace

std::optional<fs::path> find_linked_folder(const fs::path& cache_dir, const Name& repository) {
  const fs::path owner = downloads_folder(cache_dir) / repository.owner;
  const fs::path folder = owner / repository.model;
  for (const fs::path& path : {owner, folder, folder / "refs", folder / "snapshots", folder / "lock"}) {
    if (std::error_code absent; fs::is_symlink(path, absent)) return path;
  }
  return std::nullopt;
}

std::vector<CachedModel> cached_models(const fs::path& cache_dir, const Name& repository) {
  const fs::path folder = fs::absolute(downloads_folder(cache_dir) / repository.owner / repository.model);
  std::vector<CachedModel> models =
      RepositorySurvey(folder, {.owner = repository.owner, .model = repository.model}).models();
  if (find_linked_folder(cache_dir, repository)) {
    for (CachedModel& model : models) model.freeable_bytes = 0;
  }
  return models;
}

Inventory take_inventory(const fs::path& cache_dir) {
  Inventory inventory;
  const auto noting_failure = [&](const auto& read) {
    try {
      read();
    } catch (const fs::filesystem_error& error) {
      inventory.failures.push_back(
          fmt::format("{}: {}, so the downloads in it are not listed; run Bramble as the user who owns it",
                      error.path1().string(), error.code().message()));
    }
  };
  const auto add_repository = [&](const Name& repository) {
    const std::optional<Name> parsed = if_typable(repository);
    if (!parsed || !parsed->quant.empty()) return;  // not a folder of ours
    for (CachedModel& model : cached_models(cache_dir, repository)) {
      inventory.models.push_back(std::move(model));
    }
  };
  const fs::path downloads = downloads_folder(cache_dir);
  const auto add_owner = [&](const std::string& owner) {
    for (const std::string& model : names_in(downloads / owner)) {
      noting_failure([&] { add_repository({.owner = owner, .model = model}); });
    }
  };
  noting_failure([&] {
    for (const std::string& owner : names_in(downloads)) noting_failure([&] { add_owner(owner); });
  });
  return inventory;
}

}  // namespace bramble::hub
