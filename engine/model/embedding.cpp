#include "engine/model/embedding.h"

#include "engine/io/parsing.h"
#include "engine/kernels/convert.h"

namespace bramble {

Embedding::Embedding(const ModelDescription& model)
    : tables_{model.tensors.at({Role::embedding})}, columns_(model.spec.embedding_columns()) {
  if (model.spec.layer_embedding_width > 0) tables_.push_back(model.tensors.at({Role::layer_embeddings}));
  file_row_.resize(columns_ * sizeof(float));
}

std::span<const float> Embedding::look_up(std::span<const Token> tokens) {
  const size_t vocab_size = tables_[0].shape.rows;
  rows_.resize(tokens.size() * columns_);
  float* next = rows_.data();
  for (const Token token : tokens) {
    const auto row = static_cast<size_t>(token);
    if (row >= vocab_size) refuse("token {} is outside the model's vocabulary of {}", token, vocab_size);
    for (const Tensor& table : tables_) {
      table.read_rows(row, 1, file_row_.data());
      dequantize(table.type, file_row_.data(), {next, table.shape.columns});
      next += table.shape.columns;
    }
  }
  return rows_;
}

}  // namespace bramble
