#include "engine/model/embedding.h"

#include "engine/io/parsing.h"
#include "engine/kernels/convert.h"

namespace bramble {

Embedding::Embedding(const ModelDescription& model)
    : table_(model.tensors.at({Role::embedding})), file_row_(file_bytes(table_.type, table_.shape.columns)) {}

std::span<const float> Embedding::look_up(std::span<const Token> tokens) {
  const auto [vocab_size, width] = table_.shape;
  rows_.resize(tokens.size() * width);
  for (size_t i = 0; i < tokens.size(); ++i) {
    const auto row = static_cast<size_t>(tokens[i]);
    if (row >= vocab_size) refuse("token {} is outside the model's vocabulary of {}", tokens[i], vocab_size);
    table_.read_rows(row, 1, file_row_.data());
    dequantize(table_.type, file_row_.data(), std::span(rows_).subspan(i * width, width));
  }
  return rows_;
}

}  // namespace bramble
