// The sizes of well-known models, for planning and benchmarks without their files.
#pragma once

#include <string_view>

#include "engine/spec/model_keys.h"

namespace bramble {

struct KnownShape {
  std::string_view name;
  std::string_view architecture;
  size_t width, ffn_width, layers, heads, kv_heads, head_size, vocab_size;
  size_t experts = 0;
  size_t experts_used = 0;
  void (*add_keys)(ModelKeys& keys) = nullptr;
};

// Throws ModelError, with the names that there are.
ModelKeys keys_of_shape(std::string_view name);
ModelKeys keys_of_shape(const KnownShape& shape);

}  // namespace bramble
