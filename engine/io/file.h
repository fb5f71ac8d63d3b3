// Files as the formats need them: read at any offset, written whole or not at all. All throw ModelError.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace bramble {

// An open file, closed with its owner.
class Descriptor {
 public:
  // A file that is private, if this creates it, can be read only by its owner.
  Descriptor(const std::filesystem::path& path, int flags, bool is_private = false);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  const std::filesystem::path& path() const { return path_; }
  void write(std::string_view bytes) const;
  // Flushes to the disk first, so that a power cut cannot leave a hollow file under the new name.
  void publish_as(const std::filesystem::path& target) const;

 private:
  std::filesystem::path path_;
  int number_;
};

class File {
 public:
  // Differs after any change to a file, and for any other file.
  using Stamp = std::array<int64_t, 4>;

  // The unit of checksums. A smaller one would take more memory, and a larger one slow small reads.
  static constexpr size_t block_bytes = 16 << 10;

  explicit File(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return descriptor_.path(); }
  // These two are as it was opened.
  uint64_t size() const { return size_; }
  const Stamp& stamp() const { return stamp_; }

  // Thread-safe. Tries a few times, then throws ReadError.
  void read(uint64_t offset, size_t count, void* out) const;
  // Gives fewer bytes than `most` only where the file ends.
  std::string read_up_to(uint64_t offset, size_t most) const;

  // From now on, read gives the bytes that the file had when it was opened, or throws. A block's checksum is
  // taken at its first read, unless `known` has it. After that the file's times no longer matter.
  void pin(std::vector<uint64_t> known = {}) const;
  // One for each block, and 0 for those still to be read. Neither this nor pin may overlap with a read.
  const std::vector<uint64_t>& checksums() const { return checksums_; }
  // Throws ReadError if it has become shorter, or if the latest read that failed still does.
  void require_whole() const;
  // Whether any program has it open for writing. False where the system does not tell.
  bool has_writer() const;

 private:
  void read_unchecked(uint64_t offset, size_t count, char* out) const;
  void read_blocks(uint64_t offset, size_t count, char* out) const;
  void read_checked(uint64_t offset, size_t count, char* out) const;
  bool was_written() const;

  Descriptor descriptor_;
  uint64_t size_ = 0;
  Stamp stamp_{};
  mutable std::vector<uint64_t> checksums_;  // empty unless pinned
  mutable std::atomic<uint64_t> failed_offset_ = UINT64_MAX;
};

// Takes the place of `target` on commit(), and leaves nothing behind otherwise.
class NewFile {
 public:
  explicit NewFile(const std::filesystem::path& target, bool is_private = false);
  ~NewFile();

  void write(std::string_view bytes) const { descriptor_.write(bytes); }
  void commit() const { descriptor_.publish_as(target_); }

 private:
  std::filesystem::path target_;
  Descriptor descriptor_;
};

// For configurations and vocabularies, not for weights.
std::string read_whole_file(const std::filesystem::path& path);

// These follow links, and are false where the answer cannot be had.
bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
// A broken link or a file in a closed folder is not absent: opening it says what is wrong.
bool is_absent(const std::filesystem::path& path);

// The regular files of a folder, the least recently written first. None if it cannot be read.
std::vector<std::filesystem::path> files_by_age(const std::filesystem::path& folder);

// Whether a name from outside, joined to a folder, stays within it.
bool is_contained_path(std::string_view path);

// Empty if the variable is not set.
std::string environment(const char* name);

[[noreturn]] void throw_file_error(const std::filesystem::path& path, std::string_view cause);

// Parsers know bytes alone and throw std::invalid_argument; this adds the file's name.
template <class Parse>
auto naming_file(const std::filesystem::path& path, const Parse& parse) {
  try {
    return parse();
  } catch (const std::invalid_argument& error) {
    throw_file_error(path, error.what());
  }
}

}  // namespace bramble
