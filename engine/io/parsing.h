// What all parsers share: a checked cursor over bytes, and one way to refuse them.
#pragma once

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace bramble {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) {
  throw std::invalid_argument(fmt::format(cause, std::forward<Args>(args)...));
}

// Text from a file, made short and safe to print.
std::string quote(std::string_view text);

// Refuses a file of the wrong kind, quoting the first bytes of `head`.
[[noreturn]] void refuse_content(std::string_view expected, std::string_view head);

// Refuses a file that does not hold `count` bytes at `offset`.
void require_bytes(uint64_t offset, uint64_t count, uint64_t file_size);

// The entries of a table, as "a, b, c".
template <class Table, class Name>
std::string list_names(const Table& table, const Name& name) {
  std::string list;
  for (const auto& entry : table) list.append(list.empty() ? "" : ", ").append(entry.*name);
  return list;
}

class OutOfBytes : public std::invalid_argument {
 public:
  OutOfBytes() : invalid_argument("the file is cut short or damaged; download or copy it again") {}
};

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t count, uint64_t item_bytes = 1) {
    if (count > rest_.size() / item_bytes) throw OutOfBytes();
    const std::string_view taken = rest_.substr(0, count * item_bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class Number>
  Number read() {
    Number number;
    const std::string_view bytes = take(sizeof number);
    std::memcpy(&number, bytes.data(), bytes.size());
    return number;
  }

 private:
  std::string_view rest_;
};

}  // namespace bramble
