// Encodes a GGUF header: the inverse of parse_gguf.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/formats/gguf/container.h"

namespace bramble {

class GgufBuilder {
 public:
  // For bool, uint8_t, uint32_t, int32_t, float and std::string, and vectors of them.
  template <class Value>
  void set(std::string_view key, const Value& value) {
    ++key_count_;
    append(keys_, key);
    append(keys_, type_of(value));
    append(keys_, value);
  }

  // Each tensor's data follows the previous one's, after padding(). `dimensions` has the row length last.
  void add_tensor(const std::string& name, WeightType type, const std::vector<uint64_t>& dimensions);

  // Everything before the first tensor's data.
  std::string header() const;

  static std::string padding(uint64_t bytes_before);

 private:
  static GgufType type_of(bool /*value*/) { return GgufType::boolean; }
  static GgufType type_of(uint8_t /*value*/) { return GgufType::u8; }
  static GgufType type_of(uint32_t /*value*/) { return GgufType::u32; }
  static GgufType type_of(int32_t /*value*/) { return GgufType::i32; }
  static GgufType type_of(float /*value*/) { return GgufType::f32; }
  static GgufType type_of(const std::string& /*value*/) { return GgufType::string; }
  template <class Item>
  static GgufType type_of(const std::vector<Item>& /*value*/) {
    return GgufType::array;
  }

  template <class Value>
  static void append(std::string& out, const Value& value) {
    if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
      out.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_same_v<typename Value::value_type, char>) {
      append(out, uint64_t{value.size()});
      out.append(value);
    } else {
      append(out, type_of(typename Value::value_type{}));
      append(out, uint64_t{value.size()});
      for (const typename Value::value_type& item : value) append(out, item);
    }
  }

  std::string keys_;
  std::string tensors_;
  uint64_t key_count_ = 0;
  uint64_t tensor_count_ = 0;
  uint64_t data_bytes_ = 0;
};

}  // namespace bramble
