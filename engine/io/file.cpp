#include "engine/io/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <system_error>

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

fs::path temporary_beside(const fs::path& target) {
  std::error_code ignored;
  if (fs::exists(target, ignored) && !is_file(target)) throw_file_error(target, "it is not a regular file");
  // Checked first, so that the message names the file that the user asked for.
  if (::access((target.parent_path() / ".").c_str(), W_OK) != 0) throw_errno(target, "create");
  return fmt::format("{}.{:08x}.partial", target.string(), std::random_device{}());
}

}  // namespace

Descriptor::Descriptor(const fs::path& path, int flags)
    : path_(path), number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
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
  struct stat status{};
  if (::fstat(descriptor_.number(), &status) != 0) throw_errno(path, "read");
  if (!S_ISREG(status.st_mode)) throw_file_error(path, "it is not a regular file");
  size_ = status.st_size;
  written_at_ = nanoseconds(status.st_mtim);
}

std::array<int64_t, 4> File::stamp() const {
  struct stat status{};
  if (::fstat(descriptor_.number(), &status) != 0) throw_errno(path(), "read");
  if (nanoseconds(status.st_mtim) != written_at_) {
    throw_file_error(path(), "the file was changed while it was in use; start Bramble again");
  }
  // A program can set the time of writing back, but not the time of the last change.
  return {status.st_size, written_at_, nanoseconds(status.st_ctim), static_cast<int64_t>(status.st_ino)};
}

void File::read(uint64_t offset, size_t count, void* out) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got = ::pread(descriptor_.number(), static_cast<char*>(out) + done, count - done,
                                static_cast<off_t>(offset + done));
    if (got < 0 && errno != EINTR) throw_errno(path(), "read");
    if (got == 0) throw_file_error(path(), "the file became shorter while it was in use");
    if (got > 0) done += got;
  }
}

std::string File::read_up_to(uint64_t offset, size_t most) const {
  std::string bytes(std::min<uint64_t>(most, size_ - std::min(offset, size_)), '\0');
  read(offset, bytes.size(), bytes.data());
  return bytes;
}

NewFile::NewFile(const fs::path& target)
    : target_(target), descriptor_(temporary_beside(target), O_WRONLY | O_CREAT | O_EXCL) {}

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
