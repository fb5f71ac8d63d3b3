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

void grow(Pages& pages, size_t bytes) {
  if (bytes > pages.size()) pages = Pages(bytes);
}

}  // namespace

Activation::Activation(const Node& node, Norm norm)
    : node_(node), norm_(norm), slices_(node.plan.size()), wire_parts_(node.plan.size()) {}

void Activation::reserve(const ActivationForm& form) {
  const size_t rows = node_.config.batch_size * form.rows_per_token;
  const size_t blocks = form.columns / block_size;
  grow(floats_, rows * float_stride(form.columns) * sizeof(float));
  grow(quantized_, rows * block_stride(form.columns) * sizeof(InputBlock));
  grow(wire_, rows * (form.columns + blocks) * sizeof(float));
  if (norm_ == Norm::none) return;
  squares_.resize(std::max(squares_.size(), rows * blocks));
  inverse_rms_.resize(std::max(inverse_rms_.size(), rows));
}

void Activation::begin(const ActivationForm& form, size_t tokens) {
  readers_ = form.readers;
  rows_ = tokens * form.rows_per_token;
  columns_ = form.columns;
  blocks_ = columns_ / block_size;
  float_stride_ = float_stride(columns_);
  block_stride_ = block_stride(columns_);
  record_columns_ = form.unit % block_size == 0 ? block_size : form.unit;
  travels_as_floats_ = record_columns_ != block_size || readers_.any_float;
  if (node_.mesh.size() == 1) return;
  for (size_t rank = 0; rank < slices_.size(); ++rank) {
    slices_[rank] = node_.plan[rank].of(columns_, form.unit);
    wire_parts_[rank] = {record(0, slices_[rank].begin), record(0, slices_[rank].end)};
  }
  node_.mesh.begin_all_gather(wire_parts_);
}

std::span<const uint32_t> Activation::all_rows() const {
  return std::span(every_row).first(rows_);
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
  if (travels_as_floats_ && readers_.any_quantized) {
    for (size_t i = 0; i < blocks_; ++i) node_.kernels.quantize(floats(row) + i * block_size, blocks(row)[i]);
  }
  if (norm_ == Norm::rms) {
    const float* squares = &squares_[row * blocks_];
    const float mean = std::accumulate(squares, squares + blocks_, 0.0F) / static_cast<float>(columns_);
    inverse_rms_[row] = 1 / std::sqrt(mean + node_.spec().norm_epsilon);
  }
}

void Activation::exchange(ReadAhead& upcoming) {
  upcoming.add_from(readers_.first);
  node_.mesh.finish([&] { return upcoming.step(); });
  upcoming.clear();
  node_.pool.for_each(rows_, [&](size_t row) { finish_row(row); });
  node_.profile.lap(Activity::exchange);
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

void Activation::read(size_t row, float* out) const {
  for (size_t i = 0; i < columns_; ++i) out[i] = floats(row)[i] * inverse_rms_[row];
}

}  // namespace bramble
