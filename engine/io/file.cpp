#include "engine/io/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <random>
#include <system_error>
#include <utility>

#include "engine/io/model_error.h"

namespace bramble {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void throw_errno(const fs::path& path, std::string_view action) {
  const int error = errno;
  std::string reason = std::generic_category().message(error);
  std::error_code not_a_link;
  if (const fs::path target = fs::read_symlink(path, not_a_link); error == ENOENT && !not_a_link) {
    reason = fmt::format("it is a link to {}, which is not there", target.string());
  }
  throw_file_error(path, fmt::format("cannot {} it: {}", action, reason));
}

int64_t nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

[[noreturn]] void throw_read_error(const fs::path& path, std::string_view cause) {
  throw ReadError(fmt::format("{}: {}", path.string(), cause));
}

[[noreturn]] void throw_read_errno(const fs::path& path) {
  throw_read_error(path, "cannot read it: " + std::generic_category().message(errno));
}

struct stat status_of(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.number(), &status) != 0) throw_read_errno(file.path());
  return status;
}

constexpr int read_attempts = 3;
constexpr std::string_view became_shorter = "the file became shorter while it was in use";

fs::path temporary_beside(const fs::path& target) {
  std::error_code ignored;
  if (fs::exists(target, ignored) && !is_file(target)) throw_file_error(target, "it is not a regular file");
  // Checked first, so that the message names the file that the user asked for.
  if (::access((target.parent_path() / ".").c_str(), W_OK) != 0) throw_errno(target, "create");
  return fmt::format("{}.{:08x}.partial", target.string(), std::random_device{}());
}

}  // namespace

Descriptor::Descriptor(const fs::path& path, int flags, bool is_private)
    : path_(path), number_(::open(path.c_str(), flags | O_CLOEXEC, is_private ? 0600 : 0666)) {
  if (number_ < 0) throw_errno(path_, (flags & O_CREAT) != 0 ? "create" : "open");
}

Descriptor::~Descriptor() {
  ::close(number_);
}

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_errno(path_, "write");
    if (written > 0) bytes.remove_prefix(written);
  }
}

void Descriptor::publish_as(const fs::path& target) const {
  if (::fsync(number_) != 0 || std::rename(path_.c_str(), target.c_str()) != 0) throw_errno(target, "write");
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
File::File(const fs::path& path) : descriptor_(path, O_RDONLY | O_NONBLOCK) {
  const struct stat status = status_of(descriptor_);
  if (!S_ISREG(status.st_mode)) throw_file_error(path, "it is not a regular file");
  size_ = status.st_size;
  // A program can set the time of writing back, but not the time of the last change.
  stamp_ = {status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim),
            static_cast<int64_t>(status.st_ino)};
}

// The time of the last change would also count a rename.
bool File::was_written() const {
  const struct stat status = status_of(descriptor_);
  return status.st_size != stamp_[0] || nanoseconds(status.st_mtim) != stamp_[1];
}

void File::read_unchecked(uint64_t offset, size_t count, char* out) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got =
        ::pread(descriptor_.number(), out + done, count - done, static_cast<off_t>(offset + done));
    if (got > 0) done += got;
    if (got > 0 || (got < 0 && errno == EINTR)) continue;
    failed_offset_ = offset + done;
    got < 0 ? throw_read_errno(path()) : throw_read_error(path(), became_shorter);
  }
}

// Of whole blocks. A write sets the file's time before it changes any byte, so the time is asked afterwards.
void File::read_blocks(uint64_t offset, size_t count, char* out) const {
  read_unchecked(offset, count, out);
  std::optional<bool> is_as_opened;
  for (size_t done = 0; done < count; done += block_bytes) {
    const uint64_t found = XXH3_64bits(out + done, std::min(block_bytes, count - done)) | 1;
    const std::atomic_ref known(checksums_.at((offset + done) / block_bytes));
    if (known == found) continue;
    if (!is_as_opened) is_as_opened = !was_written();
    if (uint64_t none = 0; *is_as_opened && (known.compare_exchange_strong(none, found) || none == found)) {
      continue;
    }
    failed_offset_ = offset + done;
    if (!*is_as_opened) throw_read_error(path(), "the file was changed while it was in use");
    throw_read_error(path(), fmt::format("the bytes at {} are not those that were read before, though the "
                                         "file's time is the same; fetch it again, or touch it to use it as "
                                         "it is",
                                         offset + done));
  }
}

void File::read_checked(uint64_t offset, size_t count, char* out) const {
  if (offset > size_ || count > size_ - offset) throw_read_error(path(), became_shorter);
  while (count > 0) {
    const size_t skipped = offset % block_bytes;
    size_t taken = count / block_bytes * block_bytes;
    if (skipped == 0 && taken > 0) {
      read_blocks(offset, taken, out);
    } else {
      char block[block_bytes];
      read_blocks(offset - skipped, std::min<uint64_t>(block_bytes, size_ - (offset - skipped)), block);
      taken = std::min(count, block_bytes - skipped);
      std::copy_n(block + skipped, taken, out);
    }
    offset += taken;
    out += taken;
    count -= taken;
  }
}

void File::read(uint64_t offset, size_t count, void* out) const {
  char* bytes = static_cast<char*>(out);
  for (int attempt = 1;; ++attempt) {
    try {
      return checksums_.empty() ? read_unchecked(offset, count, bytes) : read_checked(offset, count, bytes);
    } catch (const ReadError&) {
      if (attempt == read_attempts) throw;
    }
  }
}

void File::pin(std::vector<uint64_t> known) const {
  checksums_ = std::move(known);
  checksums_.resize((size_ + block_bytes - 1) / block_bytes);
  failed_offset_ = UINT64_MAX;
}

void File::require_whole() const {
  if (std::cmp_less(status_of(descriptor_).st_size, size_)) throw_read_error(path(), became_shorter);
  if (const uint64_t offset = failed_offset_.exchange(UINT64_MAX); offset < size_) read_up_to(offset, 1);
}

// Linux grants no lease to read a file that has a writer. One that comes during the lease raises a signal,
// so that is made one which does nothing.
bool File::has_writer() const {
  const int file = descriptor_.number();
  if (::fcntl(file, F_SETSIG, SIGURG) != 0) return false;
  if (::fcntl(file, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  ::fcntl(file, F_SETLEASE, F_UNLCK);
  return false;
}

std::string File::read_up_to(uint64_t offset, size_t most) const {
  std::string bytes(std::min<uint64_t>(most, size_ - std::min(offset, size_)), '\0');
  read(offset, bytes.size(), bytes.data());
  return bytes;
}

NewFile::NewFile(const fs::path& target, bool is_private)
    : target_(target), descriptor_(temporary_beside(target), O_WRONLY | O_CREAT | O_EXCL, is_private) {}

NewFile::~NewFile() {
  ::unlink(descriptor_.path().c_str());
}

std::string read_whole_file(const fs::path& path) {
  constexpr size_t most = size_t{128} << 20;
  const File file(path);
  if (file.size() > most) {
    throw_file_error(path, fmt::format("expected at most {} bytes, found {}", most, file.size()));
  }
  return file.read_up_to(0, most);
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_absent(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() == fs::file_type::not_found;
}

std::vector<fs::path> files_by_age(const fs::path& folder) {
  std::multimap<fs::file_time_type, fs::path> by_time;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->is_regular_file(error)) by_time.emplace(entry->last_write_time(error), entry->path());
  }
  std::vector<fs::path> files;
  files.reserve(by_time.size());
  for (const auto& [time, path] : by_time) files.push_back(path);
  return files;
}

bool is_contained_path(std::string_view path) {
  if (std::ranges::any_of(path, [](unsigned char letter) { return letter < ' '; })) return false;
  const std::string enclosed = fmt::format("/{}/", path);
  return std::ranges::all_of(std::initializer_list<const char*>{"//", "/./", "/../"},
                             [&](const char* part) { return enclosed.find(part) == std::string::npos; });
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  std::string text = value == nullptr ? "" : value;
  if (text.ends_with('\r')) text.pop_back();  // from an environment file saved on Windows
  return text;
}

void throw_file_error(const fs::path& path, std::string_view cause) {
  throw ModelError(fmt::format("{}: {}", path.string(), cause));
}

}  // namespace bramble
