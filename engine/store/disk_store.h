// Saved state in prefixes/v1/ of the cache folder, which only its owner can read.
//
// A piece is one file, named HASH-END after its key: a checksum of 8 bytes, and then the state. The checksum
// covers the key too, so a damaged file and one under another name are both misses. A file is written once,
// whole, and never changed. There is no index to keep in step.
#pragma once

#include <filesystem>
#include <future>
#include <vector>

#include "engine/store/store.h"

namespace bramble {

// It writes on a thread of its own, since an SD card can stall for seconds.
class DiskStore final : public Store {
 public:
  // Throws std::runtime_error if the folder cannot be made. Later faults of the disk only cause a warning.
  DiskStore(const std::filesystem::path& cache_dir, uint64_t max_bytes);
  ~DiskStore() override;

  bool is_ready() override;

 private:
  std::filesystem::path path_of(const StoreKey& key) const;
  void make_folder() const;
  void enter_files();
  void write_file(const StoreKey& key, const Pages& bytes);
  void finish_writing();

  void write(const StoreKey& key, StoredBytes bytes) override;
  StoredBytes read(const StoreKey& key, size_t bytes) override;
  void erase(const StoreKey& key) override { doomed_.push_back(path_of(key)); }
  bool is_there(const StoreKey& key) const override;
  void note_use(const StoreKey& key) override;

  const std::filesystem::path folder_;
  std::vector<std::filesystem::path> doomed_;  // they go with the next write
  bool has_warned_ = false;
  StoreKey latest_;  // to have been written
  std::future<void> writing_;
};

}  // namespace bramble
