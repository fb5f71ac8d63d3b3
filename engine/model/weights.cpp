#include "engine/model/weights.h"

#include <algorithm>
#include <utility>

#include "engine/kernels/convert.h"
#include "engine/kernels/layout.h"
#include "engine/kernels/repack.h"

namespace bramble {
namespace {

// Small enough to stay in cache between being read and being repacked.
constexpr size_t piece_bytes = 512 << 10;

Matrix describe(const ModelConfig& config, const Slice& slice, const TensorSpec& tensor) {
  const WeightType type = config.held_type_of(tensor);
  return {type,    slice.rows_of(tensor),    tensor.shape.columns, strip_bytes(type, tensor.shape.columns),
          nullptr, config.type_of(tensor.id)};
}

size_t bytes_of(const Matrix& matrix) {
  return round_up(matrix.strips() * matrix.strip_bytes, line_bytes);
}

}  // namespace

size_t Matrix::strips() const {
  return divide_up(rows.size(), strip_rows);
}

void Readers::add(const Matrix& matrix) {
  if (!any_float && !any_quantized) first = matrix.data;
  (is_quantized(matrix.type) ? any_quantized : any_float) = true;
}

Readers readers_of(std::initializer_list<Matrix> matrices) {
  Readers readers;
  for (const Matrix& matrix : matrices) readers.add(matrix);
  return readers;
}

size_t Piece::strips() const {
  return divide_up(rows.size(), strip_rows);
}

Piece Piece::part(Range strip_range) const {
  const Range some{rows.begin + strip_range.begin * strip_rows,
                   std::min(rows.end, rows.begin + strip_range.end * strip_rows)};
  return {tensor, some, bytes / rows.size() * some.size()};
}

std::vector<Piece> pieces_of(const ModelConfig& config, const Slice& slice) {
  std::vector<Piece> pieces;
  for (const TensorSpec& tensor : tensors_of(config.spec)) {
    const Range rows = slice.rows_of(tensor);
    const size_t row_bytes = file_bytes(config.type_of(tensor.id), tensor.shape.columns);
    const size_t step = divide_up(piece_bytes, row_bytes * strip_rows) * strip_rows;
    for (size_t first = rows.begin; first < rows.end; first += step) {
      const Range part{first, std::min(rows.end, first + step)};
      pieces.push_back({tensor.id, part, part.size() * row_bytes});
    }
  }
  return pieces;
}

size_t Weights::bytes_needed(const ModelConfig& config, const Slice& slice) {
  size_t bytes = 0;
  for (const TensorSpec& tensor : distinct_tensors_of(config.spec)) {
    if (tensor.is_held_matrix() && !slice.is_on_gpu(config.spec, tensor)) {
      bytes += std::max(tensor.experts, 1U) * bytes_of(describe(config, slice, tensor));
    }
  }
  return bytes;
}

size_t Weights::vector_bytes(const ModelSpec& spec) {
  size_t values = 0;
  for (const TensorSpec& tensor : distinct_tensors_of(spec)) {
    if (tensor.is_vector) values += std::max(tensor.experts, 1U) * tensor.shape.columns;
  }
  return values * sizeof(float);
}

Weights::Weights(const ModelConfig& config, const Slice& slice, gpu::Device* device)
    : memory_(bytes_needed(config, slice), Pages::Size::huge),
      on_gpu_(slice.uses_gpu() ? std::make_unique<GpuWeights>(*device, config, slice) : nullptr) {
  std::byte* next = memory_.data();
  for (const TensorSpec& tensor : tensors_of(config.spec)) {
    if (tensor.is_vector && slice.rows_of(tensor).size() > 0) {
      vectors_[tensor.id] = {config.type_of(tensor.id), std::vector<float>(tensor.shape.columns)};
    }
    if (!tensor.is_held_matrix()) continue;
    Matrix& matrix = matrices_[tensor.id] = describe(config, slice, tensor);
    if (tensor.counts_per_token()) bytes_per_token_ += bytes_of(matrix);
    if (!slice.is_on_gpu(config.spec, tensor)) {
      matrix.data = std::exchange(next, next + bytes_of(matrix));
      place(tensor, matrix);
    }
    if (!tensor.has_own_input) readers_[{tensor.id.layer, tensor.input}].add(matrix);
  }
}

// Enters a matrix in the lists of what the CPU reads.
void Weights::place(const TensorSpec& tensor, const Matrix& matrix) {
  if (is_typical(tensor) && matrix.strips() > 0) typical_.push_back(&matrix);
  if (tensor.experts > 0) return;
  if (always_read_.empty() || std::to_address(always_read_.back().end()) != matrix.data) {
    always_read_.emplace_back(matrix.data, 0);
  }
  always_read_.back() = {always_read_.back().data(), always_read_.back().size() + bytes_of(matrix)};
}

std::span<const float> Weights::vector(TensorId id) const {
  const auto found = vectors_.find(id);
  return found == vectors_.end() ? std::span<const float>() : found->second.second;
}

void Weights::store(const Piece& piece, const std::byte* file_rows) {
  if (const auto found = vectors_.find(piece.tensor); found != vectors_.end()) {
    auto& [type, values] = found->second;
    dequantize(type, file_rows, values);
    if (on_gpu_) on_gpu_->store(piece.tensor, 0, std::as_bytes(std::span(values)));
    return;
  }
  const Matrix& target = matrix(piece.tensor);
  std::vector<std::byte> converted;
  if (target.type != target.file_type) {
    std::vector<float> values(piece.rows.size() * target.columns);
    converted.resize(file_bytes(target.type, values.size()));
    dequantize(target.file_type, file_rows, values);
    quantize(target.type, values, converted.data());
    file_rows = converted.data();
  }
  const size_t first = (piece.rows.begin - target.rows.begin) / strip_rows;
  if (target.data != nullptr) {
    return repack(target.type, file_rows, piece.rows.size(), target.columns, target.strip(first));
  }
  std::vector<std::byte> strips(piece.strips() * target.strip_bytes);
  repack(target.type, file_rows, piece.rows.size(), target.columns, strips.data());
  on_gpu_->store(piece.tensor, first * target.strip_bytes, strips);
}

}  // namespace bramble
