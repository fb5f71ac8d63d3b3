// The GGUF container, versions 2 and 3: typed metadata and a list of tensors.
// Everything here throws std::invalid_argument.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/named_tensors.h"

namespace bramble {

inline constexpr std::string_view gguf_magic = "GGUF";
inline constexpr uint64_t gguf_default_alignment = 32;

enum class GgufType : uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

// Values are decoded when asked for, from the parsed bytes, which must outlive this.
class GgufMetadata {
 public:
  // A single value is held as an array of one.
  struct Value {
    GgufType type;
    uint64_t count;
    std::string_view bytes;
  };

  void add(std::string_view key, Value value);
  bool has(std::string_view key) const { return values_.contains(key); }

  // Without a fallback, the key must be there. Booleans count as 0 or 1.
  uint64_t count(std::string_view key, std::optional<uint64_t> fallback = {}) const;
  float number(std::string_view key) const;
  std::string string(std::string_view key, std::optional<std::string_view> fallback = {}) const;

  // Empty if the key is absent.
  std::vector<double> numbers(std::string_view key) const;
  std::vector<std::string> strings(std::string_view key) const;
  // Of an array of 8-bit numbers.
  std::string_view bytes(std::string_view key) const;

  // Those that start with the architecture's name.
  ModelKeys model_keys(const std::string& architecture) const;

 private:
  std::map<std::string_view, Value> values_;
};

struct GgufHeader {
  GgufMetadata metadata;
  NamedTensors tensors;  // offsets count from data_offset
  uint64_t data_offset = 0;
  // The first tensor left out for its type. That need not keep the vocabulary from being read.
  std::string unsupported_tensor;
};

// `bytes` is the start of the file. Throws OutOfBytes if the header is longer.
GgufHeader parse_gguf(std::string_view bytes);

// The names of all parts, if `name` ends like "-00001-of-00003.gguf"; else just `name`.
std::vector<std::string> gguf_part_names(const std::string& name);
// `name` without such an ending, or without ".gguf".
std::string gguf_stem(const std::string& name);

}  // namespace bramble
