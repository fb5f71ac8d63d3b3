// The header that .m and .t files share: a magic number, a size, then (key, value) pairs, all int32.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "engine/formats/dllama/files.h"
#include "engine/io/parsing.h"

namespace bramble {

// `Key` is an enum whose last member is `count`.
template <class Key>
class DllamaHeader {
 public:
  DllamaHeader(ByteReader& reader, uint32_t magic) {
    if (reader.read<uint32_t>() != magic) {
      refuse(
          "it has an older format of distributed-llama's, which is not supported; convert the model again");
    }
    size_ = reader.read<uint32_t>();
    if (size_ < 8 || size_ % 8 != 0 || size_ > dllama_largest_header) {
      refuse("the header claims {} bytes; the file is damaged", size_);
    }
    for (size_t done = 8; done < size_; done += 8) {
      const auto key = reader.read<uint32_t>();
      if (key >= static_cast<uint32_t>(Key::count)) {
        refuse("the header key {} is not supported; supported: 0 to {}", key,
               static_cast<uint32_t>(Key::count) - 1);
      }
      values_[static_cast<Key>(key)] = reader.read<uint32_t>();
    }
  }

  size_t size() const { return size_; }

  // Without a fallback, the key must be there.
  uint32_t get(Key key, std::optional<uint32_t> fallback = {}) const {
    const auto found = values_.find(key);
    if (found != values_.end()) return found->second;
    if (!fallback) refuse("the header key {} is missing", static_cast<uint32_t>(key));
    return *fallback;
  }

 private:
  size_t size_ = 0;
  std::map<Key, uint32_t> values_;
};

}  // namespace bramble
