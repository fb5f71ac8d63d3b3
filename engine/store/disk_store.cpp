#include "engine/store/disk_store.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "engine/io/file.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t disk_reserve = 500'000'000;  // left to the rest of the system
// Each new time is a write to the card, so a file's time tells its last use only this closely.
constexpr std::chrono::hours age_step{1};

std::string name_of(const StoreKey& key) {
  return fmt::format("{:02x}-{}", fmt::join(key.hash, ""), key.end);
}

std::optional<StoreKey> key_named(const std::string& name) {
  StoreKey key;
  constexpr size_t digits = 2 * sizeof key.hash;
  if (name.size() <= digits) return std::nullopt;
  for (size_t i = 0; i < key.hash.size(); ++i) {
    std::from_chars(&name[2 * i], &name[2 * i + 2], key.hash[i], 16);
  }
  std::from_chars(&name[digits + 1], &name[name.size()], key.end);
  return name_of(key) == name ? std::optional(key) : std::nullopt;
}

uint64_t checksum_of(const StoreKey& key, const Pages& bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), XXH3_64bits(&key, sizeof key));
}

void remove_files(const std::vector<fs::path>& paths) {
  std::error_code ignored;
  for (const fs::path& path : paths) fs::remove(path, ignored);
}

}  // namespace

DiskStore::DiskStore(const fs::path& cache_dir, uint64_t max_bytes) : folder_(cache_dir / "prefixes" / "v1") {
  make_folder();
  enter_files();
  const uint64_t room = bytes() + fs::space(folder_).available;
  limit(std::min(max_bytes, room - std::min(room, disk_reserve)));
  remove_files(std::exchange(doomed_, {}));
}

void DiskStore::make_folder() const {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (!error) fs::permissions(folder_, fs::perms::owner_all, error);
  if (!error) return;
  throw_file_error(folder_, fmt::format("cannot keep the prefix cache there: {}; choose another --cache-dir",
                                        error.message()));
}

DiskStore::~DiskStore() {
  finish_writing();
  remove_files(doomed_);
}

fs::path DiskStore::path_of(const StoreKey& key) const {
  return folder_ / name_of(key);
}

// Files of about the same age count as used together. Any other name is of a write that was cut short.
void DiskStore::enter_files() {
  auto step_end = fs::file_time_type::min();
  for (const fs::path& path : files_by_age(folder_)) {
    std::error_code error;
    const auto time = fs::last_write_time(path, error);
    const uint64_t size = fs::file_size(path, error);
    if (error) continue;
    if (time > step_end) {
      begin_use();
      step_end = time + age_step;
    }
    if (const std::optional<StoreKey> key = key_named(path.filename())) {
      enter(*key, size);
    } else {
      doomed_.push_back(path);
    }
  }
}

// A write may have failed, and a user may delete any file.
bool DiskStore::is_there(const StoreKey& key) const {
  const bool is_on_its_way = key == latest_ && writing_.valid() &&
                             writing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  return is_on_its_way || is_file(path_of(key));
}

void DiskStore::note_use(const StoreKey& key) {
  std::error_code error;
  const auto now = fs::file_time_type::clock::now();
  if (fs::last_write_time(path_of(key), error) < now - age_step) {
    fs::last_write_time(path_of(key), now, error);
  }
}

bool DiskStore::is_ready() {
  return !writing_.valid() || writing_.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready;
}

void DiskStore::finish_writing() {
  if (writing_.valid()) writing_.wait();
}

void DiskStore::write(const StoreKey& key, StoredBytes bytes) {
  finish_writing();
  latest_ = key;
  writing_ = std::async(std::launch::async,
                        [this, key, pages = std::move(bytes), doomed = std::exchange(doomed_, {})]() mutable {
                          remove_files(doomed);
                          write_file(key, *std::exchange(pages, nullptr));
                        });
}

void DiskStore::write_file(const StoreKey& key, const Pages& bytes) try {
  if (!is_folder(folder_)) make_folder();
  if (fs::space(folder_).available < disk_reserve + bytes.size()) {
    throw_file_error(folder_, "the disk is nearly full");
  }
  const uint64_t checksum = checksum_of(key, bytes);
  const NewFile file(path_of(key), true);
  file.write({reinterpret_cast<const char*>(&checksum), sizeof checksum});
  file.write({bytes.data<char>(), bytes.size()});
  file.commit();
} catch (const std::runtime_error& error) {
  if (!std::exchange(has_warned_, true)) spdlog::warn("cannot write to the prefix cache: {}", error.what());
}

StoredBytes DiskStore::read(const StoreKey& key, size_t bytes) try {
  if (is_absent(path_of(key))) finish_writing();
  const File file(path_of(key));
  uint64_t checksum = 0;
  auto pages = std::make_shared<Pages>(bytes, Pages::Size::huge);
  if (file.size() == sizeof checksum + bytes) {
    file.read(0, sizeof checksum, &checksum);
    file.read(sizeof checksum, bytes, pages->data());
  }
  if (checksum != checksum_of(key, *pages)) throw_file_error(file.path(), "it is damaged");
  return pages;
} catch (const std::runtime_error& error) {
  spdlog::warn("computing a part of the prefix cache again: {}", error.what());
  return nullptr;
}

}  // namespace bramble
