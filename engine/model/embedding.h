// The embedding's rows, read from the file on demand: the whole table would cost the root as much as several
// layers.
#pragma once

#include <span>
#include <vector>

#include "engine/formats/model_description.h"

namespace bramble {

class Embedding {
 public:
  explicit Embedding(const ModelDescription& model);

  // [tokens][ModelSpec::embedding_columns], valid until the next call. Throws std::invalid_argument or
  // ReadError.
  std::span<const float> look_up(std::span<const Token> tokens);

 private:
  std::vector<Tensor> tables_;
  size_t columns_;
  std::vector<std::byte> file_row_;
  std::vector<float> rows_;
};

}  // namespace bramble
