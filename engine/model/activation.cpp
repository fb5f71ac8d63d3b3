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
      float_stride_(float_stride(columns_)),
      block_stride_(block_stride(columns_)),
      record_columns_(unit == 1 || unit % block_size == 0 ? block_size : unit),
      floats_(max_rows * float_stride_ * sizeof(float)),
      quantized_(max_rows * block_stride_ * sizeof(InputBlock)),
      wire_(max_rows * (columns_ + blocks_) * sizeof(float)),
      wire_parts_(slices_.size()),
      squares_(norm == Norm::rms ? max_rows * blocks_ : 0),
      inverse_rms_(max_rows) {}

void Activation::begin(size_t rows, Readers readers) {
  rows_ = rows;
  travels_as_floats_ = record_columns_ != block_size;
  read_as_blocks_ = false;
  for (const Matrix* reader : readers) {
    if (reader->columns > 0) (is_quantized(reader->type) ? read_as_blocks_ : travels_as_floats_) = true;
  }
  if (node_.mesh.size() == 1) return;
  for (size_t rank = 0; rank < slices_.size(); ++rank) {
    wire_parts_[rank] = {record(0, slices_[rank].begin), record(0, slices_[rank].end)};
  }
  node_.mesh.begin_all_gather(wire_parts_);
}

size_t Activation::record_bytes() const {
  return (travels_as_floats_ ? record_columns_ * sizeof(float) : wire_block_bytes) +
         (norm_ == Norm::rms ? sizeof(float) : 0);
}

std::byte* Activation::record(size_t row, size_t column) const {
  return wire_.data() + (column / record_columns_ * rows_ + row) * record_bytes();
}

// A record's format, for both directions: copy(field, wire, bytes).
template <class Copy>
void Activation::copy_record(size_t row, size_t column, const Copy& copy) {
  std::byte* wire = record(row, column);
  if (norm_ == Norm::rms) {
    copy(&squares_[row * blocks_ + column / block_size], wire, sizeof(float));
    wire += sizeof(float);
  }
  if (travels_as_floats_) {
    copy(floats(row) + column, wire, record_columns_ * sizeof(float));
  } else {
    copy(blocks(row) + column / block_size, wire, wire_block_bytes);
  }
}

void Activation::write(size_t row, size_t column, std::span<const float> values, float squares) {
  if (norm_ == Norm::rms) squares_[row * blocks_ + column / block_size] = squares;
  if (travels_as_floats_) std::ranges::copy(values, floats(row) + column);
  for (size_t i = 0; i < values.size(); i += record_columns_) {
    if (!travels_as_floats_) node_.kernels.quantize(&values[i], blocks(row)[(column + i) / block_size]);
    if (node_.mesh.size() == 1) continue;
    copy_record(row, column + i,
                [](const void* field, void* wire, size_t bytes) { std::memcpy(wire, field, bytes); });
  }
}

// A part costs a socket call per peer and a meeting of the threads. 2 KiB take 17 us on gigabit Ethernet.
size_t Activation::parts_worth_sending() const {
  if (node_.mesh.size() == 1) return 1;
  return std::clamp<size_t>(wire_parts_[node_.mesh.rank()].size() / 2048, 1, 8);
}

void Activation::offer(size_t columns_reached) {
  node_.mesh.offer(record(0, columns_reached) - wire_parts_[node_.mesh.rank()].data());
}

void Activation::finish_row(size_t row) {
  for (size_t rank = 0; rank < slices_.size(); ++rank) {
    if (rank == node_.mesh.rank()) continue;
    const Range slice = slices_[rank];
    for (size_t column = slice.begin; column < slice.end; column += record_columns_) {
      copy_record(row, column,
                  [](void* field, const void* wire, size_t bytes) { std::memcpy(field, wire, bytes); });
    }
    if (!travels_as_floats_) {
      node_.kernels.complete(blocks(row) + slice.begin / block_size, slice.size() / block_size);
    }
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

void Activation::exchange(ReadAhead& upcoming) {
  node_.mesh.finish([&] { return upcoming.step(); });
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
