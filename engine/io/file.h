// Files as the formats need them: read at any offset, written whole or not at all. All throw ModelError.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace bramble {

// An open file, closed with its owner.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags);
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
  explicit File(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return descriptor_.path(); }
  uint64_t size() const { return size_; }
  // Differs after any change to the file, and for any other file. Throws if it was written to since opening.
  std::array<int64_t, 4> stamp() const;
  // Thread-safe.
  void read(uint64_t offset, size_t count, void* out) const;
  // Gives fewer bytes than `most` only where the file ends.
  std::string read_up_to(uint64_t offset, size_t most) const;

 private:
  Descriptor descriptor_;
  uint64_t size_ = 0;
  int64_t written_at_ = 0;  // nanoseconds
};

// Takes the place of `target` on commit(), and leaves nothing behind otherwise.
class NewFile {
 public:
  explicit NewFile(const std::filesystem::path& target);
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
