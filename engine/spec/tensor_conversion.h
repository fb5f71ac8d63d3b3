// How transformers' form of a tensor differs from GGUF's, which is the one that the engine runs.
#pragma once

#include <cstddef>
#include <functional>

namespace bramble {

// Rows count through all that has one name in the file, and a vector counts as one column.
struct TensorConversion {
  std::function<size_t(size_t row)> source_row;
  std::function<size_t(size_t column)> source_column;
  float (*change_value)(float) = nullptr;  // for a vector
  bool is_transposed = false;              // if its weights are floats
  size_t skipped_rows = 0;                 // that the file has before the first

  bool is_needed() const { return source_row || source_column || change_value != nullptr || is_transposed; }
};

// For a norm that multiplies by 1 + weight.
inline float plus_one(float weight) {
  return weight + 1;
}

}  // namespace bramble
