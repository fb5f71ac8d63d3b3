// Where one repository's downloads are kept, under CACHE/models/v1/OWNER/NAME:
//   snapshots/COMMIT/FILE   whole, verified files (and FILE.partial while one downloads)
//   refs/REF                written last: a commit, then the files that make up the model, one a line
//   lock                    held while downloading or deleting
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/io/file.h"
#include "engine/sources/hub/name.h"
#include "engine/sources/hub/repository.h"

namespace bramble::hub {

// Holds OWNER/NAME for each repository.
std::filesystem::path downloads_folder(const std::filesystem::path& cache_dir);

// The commit and its files; empty if the ref is absent or damaged.
std::vector<std::string> read_ref(const std::filesystem::path& path);

// The repository's folder in the cache of Hugging Face's own tools, which is only ever read.
std::filesystem::path hugging_face_cache(const Name& name);

class ModelCache {
 public:
  ModelCache(const std::filesystem::path& cache_dir, const Name& name);

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

  // The first of the files recorded under `ref`, if all of them are still there.
  std::optional<std::filesystem::path> find(const std::string& ref) const;

  // Waits for any other process that downloads this repository. The rest need the lock held.
  std::unique_ptr<Descriptor> lock(const std::stop_token& stop) const;

  // Links `target` to the same content in an older snapshot or in Hugging Face's cache, if there is any.
  bool reuse(const RemoteFile& file, const std::filesystem::path& target, const std::stop_token& stop) const;

  // Also deletes the snapshot that this leaves unused.
  void record(const std::string& ref, const std::string& commit, const std::vector<std::string>& files) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path shared_blobs_;
};

}  // namespace bramble::hub
