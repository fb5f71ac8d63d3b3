#include "engine/model/weights.h"

#include <algorithm>

#include "engine/kernels/convert.h"
#include "engine/kernels/layout.h"
#include "engine/kernels/repack.h"

namespace bramble {
namespace {

// Small enough to stay in cache between being read and being repacked.
constexpr size_t piece_bytes = 512 << 10;

Matrix describe(const ModelConfig& config, const Share& share, TensorId id) {
  const WeightType type = config.type_of(id);
  const size_t columns = shape_of(config.hyper, id.role).columns;
  return {type, rows_of(config.hyper, share, id.role), columns, strip_bytes(type, columns)};
}

size_t bytes_of(const Matrix& matrix) {
  return round_up(matrix.strips() * matrix.strip_bytes, line_bytes);
}

}  // namespace

size_t Matrix::strips() const {
  return divide_up(rows.size(), strip_rows);
}

size_t Piece::strips() const {
  return divide_up(rows.size(), strip_rows);
}

Piece Piece::part(Range strip_range) const {
  const Range some{rows.begin + strip_range.begin * strip_rows,
                   std::min(rows.end, rows.begin + strip_range.end * strip_rows)};
  return {tensor, some, bytes / rows.size() * some.size()};
}

std::vector<Piece> pieces_of(const ModelConfig& config, const Share& share) {
  std::vector<Piece> pieces;
  for (const TensorId id : tensor_ids(config.hyper)) {
    const Range rows = rows_of(config.hyper, share, id.role);
    const size_t row_bytes = file_bytes(config.type_of(id), shape_of(config.hyper, id.role).columns);
    const size_t step = divide_up(piece_bytes, row_bytes * strip_rows) * strip_rows;
    for (size_t first = rows.begin; first < rows.end; first += step) {
      const Range part{first, std::min(rows.end, first + step)};
      pieces.push_back({id, part, part.size() * row_bytes});
    }
  }
  return pieces;
}

size_t Weights::bytes_needed(const ModelConfig& config, const Share& share) {
  size_t bytes = 0;
  for (const TensorId id : tensor_ids(config.hyper)) {
    if (!is_vector(id.role)) bytes += bytes_of(describe(config, share, id));
  }
  return bytes;
}

Weights::Weights(const ModelConfig& config, const Share& share)
    : layers(config.hyper.layers), config_(config), memory_(bytes_needed(config, share), Pages::Size::huge) {
  for (Layer& layer : layers) layer.experts.resize(std::max<size_t>(config.hyper.experts, 1));
  std::byte* next = memory_.data();
  for (const TensorId id : tensor_ids(config.hyper)) {
    if (is_vector(id.role) || id.role == Role::embedding) continue;
    Matrix& placed = matrix(id) = describe(config, share, id);
    placed.data = next;
    next += bytes_of(placed);
  }
}

size_t Weights::bytes_per_token() const {
  const size_t unused = config_.hyper.experts > 0 ? config_.hyper.experts - config_.hyper.experts_used : 0;
  size_t bytes = memory_.size();
  for (const Layer& layer : layers) {
    const Expert& expert = layer.experts[0];
    bytes -= unused * (bytes_of(expert.gate) + bytes_of(expert.up) + bytes_of(expert.down));
  }
  return bytes;
}

void Weights::store(const Piece& piece, const std::byte* file_rows) {
  if (is_vector(piece.tensor.role)) {
    std::vector<float>& values = vector(piece.tensor);
    values.resize(shape_of(config_.hyper, piece.tensor.role).columns);
    dequantize(config_.type_of(piece.tensor), file_rows, values);
  } else {
    const Matrix& target = matrix(piece.tensor);
    repack(target.type, file_rows, piece.rows.size(), target.columns,
           target.strip((piece.rows.begin - target.rows.begin) / strip_rows));
  }
}

Matrix& Weights::matrix(TensorId id) {
  Layer& layer = layers[id.layer];
  switch (id.role) {
    case Role::query:
      return layer.query;
    case Role::key:
      return layer.key;
    case Role::value:
      return layer.value;
    case Role::attention_output:
      return layer.attention_output;
    case Role::router:
      return layer.router;
    case Role::gate:
      return layer.experts[id.expert].gate;
    case Role::up:
      return layer.experts[id.expert].up;
    case Role::down:
      return layer.experts[id.expert].down;
    default:
      return output;
  }
}

std::vector<float>& Weights::vector(TensorId id) {
  Layer& layer = layers[id.layer];
  switch (id.role) {
    case Role::attention_norm:
      return layer.attention_norm;
    case Role::ffn_norm:
      return layer.ffn_norm;
    case Role::query_bias:
      return layer.query_bias;
    case Role::key_bias:
      return layer.key_bias;
    case Role::value_bias:
      return layer.value_bias;
    case Role::query_norm:
      return layer.query_norm;
    case Role::key_norm:
      return layer.key_norm;
    default:
      return output_norm;
  }
}

}  // namespace bramble
