#include "engine/model/activation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

namespace bramble {
namespace {

// Codes and scale travel; the receiver derives the rest.
constexpr size_t wire_block_bytes = offsetof(InputBlock, value_sum);

constexpr auto every_row = [] {
  std::array<uint32_t, max_batch_size> rows{};
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}();

std::vector<Range> slices_of(const Plan& plan, Range Share::* part, size_t unit) {
  std::vector<Range> slices;
  for (const Share& share : plan) slices.push_back((share.*part).times(unit));
  return slices;
}

}  // namespace

Activation::Activation(const Node& node, Range Share::* part, size_t unit, size_t max_rows, Norm norm)
    : node_(node),
      norm_(norm),
      slices_(slices_of(node.plan, part, unit)),
      columns_(slices_.back().end),
      blocks_(columns_ / block_size),
      // Padded, so that the rows of a tile do not share cache sets.
      float_stride_(round_up(columns_, 16) + 16),
      block_stride_(blocks_ + 4),
      whole_blocks_(unit == 1 || unit % block_size == 0),
      floats_(max_rows * float_stride_ * sizeof(float)),
      quantized_(max_rows * block_stride_ * sizeof(InputBlock)),
      wire_(max_rows * (columns_ + blocks_) * sizeof(float)),
      wire_parts_(slices_.size()),
      squares_(norm == Norm::rms ? max_rows * blocks_ : 0),
      inverse_rms_(max_rows) {}

void Activation::begin(size_t rows, Readers readers) {
  rows_ = rows;
  travels_as_floats_ = !whole_blocks_;
  read_as_blocks_ = false;
  for (const Matrix* reader : readers) {
    if (reader->columns > 0) (is_quantized(reader->type) ? read_as_blocks_ : travels_as_floats_) = true;
  }
}

void Activation::write(size_t row, size_t column, std::span<const float> values) {
  if (travels_as_floats_) {
    std::ranges::copy(values, floats(row) + column);
    return;
  }
  for (size_t i = 0; i < values.size(); i += block_size) {
    node_.kernels.quantize(&values[i], blocks(row)[(column + i) / block_size]);
  }
}

size_t Activation::wire_bytes(Range columns) const {
  const size_t count = columns.size() / block_size;
  return (travels_as_floats_ ? columns.size() * sizeof(float) : count * wire_block_bytes) +
         (norm_ == Norm::rms ? count * sizeof(float) : 0);
}

// The wire format of one rank's part of a row, for both directions: copy(field, wire, bytes).
template <class Copy>
void Activation::copy_row(size_t rank, size_t row, const Copy& copy) {
  const Range columns = slices_[rank];
  if (columns.size() == 0) return;
  const Range own_blocks{columns.begin / block_size, columns.end / block_size};
  std::byte* wire = wire_parts_[rank].data() + row * wire_bytes(columns);
  const auto next = [&](void* field, size_t bytes) {
    copy(field, wire, bytes);
    wire += bytes;
  };
  if (travels_as_floats_) {
    next(floats(row) + columns.begin, columns.size() * sizeof(float));
  } else {
    for (size_t i = own_blocks.begin; i < own_blocks.end; ++i) next(blocks(row) + i, wire_block_bytes);
  }
  if (norm_ == Norm::rms)
    next(&squares_[row * blocks_ + own_blocks.begin], own_blocks.size() * sizeof(float));
}

void Activation::finish_row(size_t row) {
  for (size_t rank = 0; rank < slices_.size(); ++rank) {
    if (rank == node_.mesh.rank()) continue;
    copy_row(rank, row, [](void* field, const void* wire, size_t bytes) { std::memcpy(field, wire, bytes); });
    if (travels_as_floats_) continue;
    node_.kernels.complete(blocks(row) + slices_[rank].begin / block_size, slices_[rank].size() / block_size);
  }
  if (travels_as_floats_ && read_as_blocks_) {
    for (size_t i = 0; i < blocks_; ++i) node_.kernels.quantize(floats(row) + i * block_size, blocks(row)[i]);
  }
  if (norm_ == Norm::rms) {
    const float* squares = &squares_[row * blocks_];
    const float mean = std::accumulate(squares, squares + blocks_, 0.0F) / static_cast<float>(columns_);
    inverse_rms_[row] = 1 / std::sqrt(mean + node_.hyper().norm_epsilon);
  }
}

void Activation::exchange() {
  std::byte* wire = wire_.data();
  for (size_t rank = 0; rank < slices_.size(); ++rank) {
    wire_parts_[rank] = {wire, rows_ * wire_bytes(slices_[rank])};
    wire += wire_parts_[rank].size();
  }
  if (node_.mesh.size() > 1) {
    node_.pool.for_each(rows_, [&](size_t row) {
      copy_row(node_.mesh.rank(), row,
               [](const void* field, void* to, size_t bytes) { std::memcpy(to, field, bytes); });
    });
  }
  node_.mesh.all_gather(wire_parts_);
  node_.pool.for_each(rows_, [&](size_t row) { finish_row(row); });
  node_.profile.lap(Stage::exchange);
}

void Activation::multiply(const Matrix& matrix, size_t strip, std::span<const uint32_t> rows,
                          StripOutput& out) const {
  const auto run = [&](auto kernel, auto row_address) {
    decltype(row_address(0)) inputs[max_batch_size];
    std::ranges::transform(rows, inputs, row_address);
    kernel(matrix.type, matrix.strip(strip), columns_, inputs, rows.size(), &out.rows[0][0]);
  };
  if (is_quantized(matrix.type)) {
    run(node_.kernels.multiply_quantized, [&](size_t row) -> const InputBlock* { return blocks(row); });
  } else {
    run(node_.kernels.multiply_floats, [&](size_t row) -> const float* { return floats(row); });
  }
  if (norm_ == Norm::none) return;
  for (size_t i = 0; i < rows.size(); ++i) {
    const float factor = inverse_rms_[rows[i]];
    for (float& value : out.rows[i]) value *= factor;
  }
}

void Activation::multiply(const Matrix& matrix, size_t strip, StripOutput& out) const {
  multiply(matrix, strip, std::span(every_row).first(rows_), out);
}

}  // namespace bramble
