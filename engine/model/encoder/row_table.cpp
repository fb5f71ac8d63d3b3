#include "engine/model/encoder/row_table.h"

#include "engine/kernels/convert.h"

namespace bramble {

size_t RowTable::bytes_held(const Tensor& tensor) {
  constexpr size_t most_bytes = size_t{48} << 20;  // MiniLM's tokens in F32
  const size_t bytes = file_bytes(tensor.type, tensor.shape.rows * tensor.shape.columns);
  return bytes <= most_bytes ? bytes : 0;
}

RowTable::RowTable(Tensor tensor)
    : tensor_(std::move(tensor)), row_bytes_(file_bytes(tensor_.type, tensor_.shape.columns)) {
  if (bytes_held(tensor_) == 0) return;
  rows_ = Pages(bytes_held(tensor_));
  tensor_.read_rows(0, tensor_.shape.rows, rows_.data());
}

void RowTable::read(size_t row, std::span<float> out) const {
  if (rows_.size() > 0) return dequantize(tensor_.type, rows_.data() + row * row_bytes_, out);
  std::vector<std::byte> bytes(row_bytes_);
  tensor_.read_rows(row, 1, bytes.data());
  dequantize(tensor_.type, bytes.data(), out);
}

}  // namespace bramble
