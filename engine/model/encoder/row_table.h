// One of an encoder's embeddings: of tokens, positions or token types.
#pragma once

#include <span>
#include <vector>

#include "engine/cpu/pages.h"
#include "engine/formats/model_description.h"

namespace bramble {

// A small table is held, since a checked read of a row takes a tenth as long as a small encoder needs for
// the token. A large one stays in its file. Both throw ReadError.
class RowTable {
 public:
  explicit RowTable(Tensor tensor);

  static size_t bytes_held(const Tensor& tensor);

  // Thread-safe.
  void read(size_t row, std::span<float> out) const;

 private:
  Tensor tensor_;
  size_t row_bytes_;
  Pages rows_;  // empty unless it is held
};

}  // namespace bramble
