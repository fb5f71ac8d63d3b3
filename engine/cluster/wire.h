// Messages as bytes. A type lists its fields once, for writing and for reading: in fields(archive, value), or
// as a tuple from its own fields().
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "net/channel.h"

namespace bramble::wire {

static_assert(std::endian::native == std::endian::little && sizeof(size_t) == 8,
              "numbers travel as they lie in memory");

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
concept Sequence = requires(T sequence) { sequence.resize(0); };

template <class T>
concept Variant = requires(T variant) { variant.valueless_by_exception(); };

template <class T>
concept ListsItsFields = requires(T value) { value.fields(); };

class Writer {
 public:
  template <class... Fields>
  void operator()(Fields&... values) {
    (write(values), ...);
  }

  net::Message bytes;

 private:
  template <class T>
  void write(T& value) {
    if constexpr (Number<T>) {
      bytes.resize(bytes.size() + sizeof value);
      std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
    } else if constexpr (Sequence<T>) {
      auto count = static_cast<uint32_t>(value.size());
      write(count);
      for (auto& element : value) write(element);
    } else if constexpr (Variant<T>) {
      auto index = static_cast<uint8_t>(value.index());
      write(index);
      std::visit(*this, value);
    } else if constexpr (ListsItsFields<T>) {
      std::apply(*this, value.fields());
    } else {
      fields(*this, value);
    }
  }
};

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <class... Fields>
  void operator()(Fields&... values) {
    (read(values), ...);
  }

  void finish() const { require(rest_.empty()); }

 private:
  static void require(bool condition) {
    if (!condition) throw net::LinkError("a peer sent a malformed message");
  }

  template <class T>
  void read(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      uint8_t byte = 0;
      read(byte);
      value = byte != 0;
    } else if constexpr (Number<T>) {
      require(rest_.size() >= sizeof value);
      std::memcpy(&value, rest_.data(), sizeof value);
      rest_ = rest_.subspan(sizeof value);
    } else if constexpr (Sequence<T>) {
      uint32_t count = 0;
      read(count);
      require(count <= rest_.size());
      value.resize(count);
      for (auto& element : value) read(element);
      // A peer's text ends up in logs.
      if constexpr (std::is_same_v<T, std::string>) {
        std::ranges::replace_if(value, [](char c) { return c < ' ' || c > '~'; }, '?');
      }
    } else if constexpr (Variant<T>) {
      uint8_t index = 0;
      read(index);
      read_alternative(index, value);
    } else if constexpr (ListsItsFields<T>) {
      std::apply(*this, value.fields());
    } else {
      fields(*this, value);
    }
  }

  template <class... Kinds>
  void read_alternative(size_t index, std::variant<Kinds...>& value) {
    require(index < sizeof...(Kinds));
    value = std::array{std::variant<Kinds...>(Kinds())...}[index];
    std::visit(*this, value);
  }

  std::span<const std::byte> rest_;
};

template <class T>
net::Message encode(T value) {
  Writer writer;
  writer(value);
  return std::move(writer.bytes);
}

// Throws net::LinkError.
template <class T>
T decode(std::span<const std::byte> bytes) {
  T value{};
  Reader reader(bytes);
  reader(value);
  reader.finish();
  return value;
}

}  // namespace bramble::wire
