#include "engine/sources/hub/model_cache.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <sstream>
#include <thread>

#include "engine/sources/hub/checksum.h"

namespace bramble::hub {
namespace {

namespace fs = std::filesystem;

bool holds(const fs::path& path, const RemoteFile& remote, const std::stop_token& stop) {
  Checksum checksum(remote.etag, remote.size);
  if (!checksum.is_known() || !is_file(path) || fs::file_size(path) != remote.size) return false;
  checksum.add(File(path), stop);
  return checksum.matches();
}

}  // namespace

fs::path downloads_folder(const fs::path& cache_dir) {
  return cache_dir / "models" / "v1";
}

std::vector<std::string> read_ref(const fs::path& path) {
  if (!is_file(path)) return {};
  std::istringstream text(read_whole_file(path));
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  if (lines.size() < 2 || !is_hex(lines.front(), 40)) return {};
  return lines;
}

fs::path hugging_face_cache(const Name& name) {
  const fs::path root = environment("HF_HUB_CACHE");
  return (root.empty() ? hugging_face_home() / "hub" : root) /
         fmt::format("models--{}--{}", name.owner, name.model);
}

ModelCache::ModelCache(const fs::path& cache_dir, const Name& name)
    : folder_(downloads_folder(cache_dir) / name.owner / name.model),
      shared_blobs_(hugging_face_cache(name) / "blobs") {}

std::optional<fs::path> ModelCache::find(const std::string& ref) const {
  const std::vector<std::string> lines = read_ref(folder_ / "refs" / ref);
  if (lines.empty()) return std::nullopt;
  for (size_t i = 1; i < lines.size(); ++i) {
    if (!is_file(snapshot(lines[0]) / lines[i])) return std::nullopt;
  }
  return snapshot(lines[0]) / lines[1];
}

std::unique_ptr<Descriptor> ModelCache::lock(const std::stop_token& stop) const {
  for (const fs::path& path : {folder_ / "refs", folder_ / "snapshots"}) {
    std::error_code failure;
    fs::create_directories(path, failure);
    if (!failure && ::access(path.c_str(), W_OK) != 0) failure.assign(errno, std::generic_category());
    if (failure) {
      throw Unavailable(fmt::format("cannot download to {}: {}; choose another --cache-dir", folder_.string(),
                                    failure.message()));
    }
  }
  auto file = std::make_unique<Descriptor>(folder_ / "lock", O_RDWR | O_CREAT);
  for (bool first = true; ::flock(file->number(), LOCK_EX | LOCK_NB) != 0; first = false) {
    if (errno != EWOULDBLOCK) throw_file_error(file->path(), "cannot lock it; choose a local --cache-dir");
    if (first) spdlog::info("waiting for another process that downloads to {}", folder_.string());
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    throw_if_stopped(stop);
  }
  return file;
}

// Where the file system has no links, the file is downloaded after all.
bool ModelCache::reuse(const RemoteFile& file, const fs::path& target, const std::stop_token& stop) const {
  std::error_code failure;
  fs::remove(target, failure);  // a link whose blob has been deleted
  const bool names_blob = is_hex(file.etag, 40) || is_hex(file.etag, 64);
  if (names_blob && holds(shared_blobs_ / file.etag, file, stop)) {
    fs::create_symlink(fs::absolute(shared_blobs_ / file.etag), target, failure);
    return !failure;
  }
  for (const fs::directory_entry& older : fs::directory_iterator(folder_ / "snapshots")) {
    if (!holds(older.path() / file.path, file, stop)) continue;
    fs::create_hard_link(older.path() / file.path, target, failure);
    return !failure;
  }
  return false;
}

void ModelCache::record(const std::string& ref, const std::string& commit,
                        const std::vector<std::string>& files) const {
  const std::vector<std::string> replaced = read_ref(folder_ / "refs" / ref);
  const NewFile out(folder_ / "refs" / ref);
  out.write(commit + "\n");
  for (const std::string& file : files) out.write(file + "\n");
  out.commit();

  if (replaced.empty()) return;
  for (const fs::directory_entry& other : fs::directory_iterator(folder_ / "refs")) {
    const std::vector<std::string> lines = read_ref(other.path());
    if (!lines.empty() && lines.front() == replaced.front()) return;
  }
  fs::remove_all(snapshot(replaced.front()));
}

}  // namespace bramble::hub
