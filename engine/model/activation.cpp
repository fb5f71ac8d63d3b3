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
    : node_(node),
      group_(node.group()),
      norm_(norm),
      slices_(node.mesh.size()),
      records_(node.mesh.size()),
      wire_parts_(node.mesh.size()) {}

void Activation::reserve(const ActivationForm& form) {
  const size_t rows = node_.config.batch_size * form.rows_per_token;
  const size_t blocks = form.columns / block_size;
  grow(floats_, rows * float_stride(form.columns) * sizeof(float));
  grow(quantized_, rows * block_stride(form.columns) * sizeof(InputBlock));
  grow(wire_, (rows * (form.columns + blocks) + node_.config.batch_size * form.side_columns) * sizeof(float));
  if (form.side_columns > 0) {
    if (!side_) side_ = std::make_unique<Activation>(node_, Norm::none);
    side_->reserve({form.side_columns});
  }
  if (norm_ == Norm::none) return;
  squares_.resize(std::max(squares_.size(), rows * blocks));
  inverse_rms_.resize(std::max(inverse_rms_.size(), rows));
}

void Activation::take_form(const ActivationForm& form, size_t tokens) {
  form_ = form;
  rows_ = tokens * form.rows_per_token;
  blocks_ = form.columns / block_size;
  float_stride_ = float_stride(form.columns);
  block_stride_ = block_stride(form.columns);
  record_columns_ = form.unit % block_size == 0 ? block_size : form.unit;
  travels_as_floats_ = record_columns_ != block_size || form.readers.any_float;
  travels_ = group_.size() > 1 && !form.is_local;
}

// Returns where they end.
std::byte* Activation::place_records(size_t rank, std::byte* start) {
  slices_[rank] = node_.partition.slices[rank].of(form_.columns, form_.unit);
  records_[rank] = start;
  return record(rank, 0, slices_[rank].end);
}

void Activation::begin(const ActivationForm& form, size_t tokens) {
  take_form(form, tokens);
  if (form.side_columns > 0) {
    side_->take_form({.columns = form.side_columns, .readers = form.side_readers}, tokens);
  }
  if (!travels_) return;
  std::byte* next = wire_.data();
  for (const size_t rank : group_) {
    std::byte* start = next;
    if (form.side_columns > 0) next = side_->place_records(rank, next);
    next = place_records(rank, next);
    wire_parts_[rank] = {start, next};
  }
  node_.mesh.begin_all_gather(wire_parts_, group_);
}

std::span<const uint32_t> Activation::all_rows() const {
  return std::span(every_row).first(rows_);
}

size_t Activation::record_bytes() const {
  return (travels_as_floats_ ? record_columns_ * sizeof(float) : wire_block_bytes) +
         (norm_ == Norm::rms ? sizeof(float) : 0);
}

std::byte* Activation::record(size_t rank, size_t row, size_t column) const {
  return records_[rank] + ((column - slices_[rank].begin) / record_columns_ * rows_ + row) * record_bytes();
}

size_t Activation::reader_column(size_t column) const {
  if (form_.run == 0) return column;
  const size_t units = form_.columns / form_.unit;
  return (column % form_.unit / form_.run * units + column / form_.unit) * form_.run + column % form_.run;
}

// A record's format, for both directions: copy(field, wire, bytes).
template <class Copy>
void Activation::copy_record(size_t rank, size_t row, size_t column, const Copy& copy) {
  std::byte* wire = record(rank, row, column);
  column = reader_column(column);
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
  const size_t place = reader_column(column);
  if (norm_ == Norm::rms) squares_[row * blocks_ + place / block_size] = squares;
  if (travels_as_floats_) std::ranges::copy(values, floats(row) + place);
  for (size_t i = 0; i < values.size(); i += record_columns_) {
    if (!travels_as_floats_) node_.kernels.quantize(&values[i], blocks(row)[(place + i) / block_size]);
    if (!travels_) continue;
    copy_record(node_.mesh.rank(), row, column + i,
                [](const void* field, void* wire, size_t bytes) { std::memcpy(wire, field, bytes); });
  }
}

void Activation::write_normed(size_t row, size_t column, std::span<const float> values,
                              const float* weights) {
  for (size_t first = 0; first < values.size(); first += block_size) {
    float weighted[block_size];
    for (size_t i = 0; i < block_size; ++i) weighted[i] = values[first + i] * weights[first + i];
    write(row, column + first, weighted, node_.kernels.sum_of_squares(&values[first]));
  }
}

// A part costs a socket call per peer and a meeting of the threads. 2 KiB take 17 us on gigabit Ethernet.
size_t Activation::parts_worth_sending() const {
  if (!travels_) return 1;
  return std::clamp<size_t>(wire_parts_[node_.mesh.rank()].size() / 2048, 1, 8);
}

void Activation::offer(size_t columns_reached) {
  const size_t rank = node_.mesh.rank();
  node_.mesh.offer(record(rank, 0, columns_reached) - wire_parts_[rank].data());
}

void Activation::finish_row(size_t row) {
  for (const size_t rank : group_) {
    if (!travels_ || rank == node_.mesh.rank()) continue;
    const Range slice = slices_[rank];
    for (size_t column = slice.begin; column < slice.end; column += record_columns_) {
      copy_record(rank, row, column,
                  [](void* field, const void* wire, size_t bytes) { std::memcpy(field, wire, bytes); });
    }
    const size_t run = form_.run > 0 ? form_.run : slice.size();
    for (size_t column = slice.begin; !travels_as_floats_ && column < slice.end; column += run) {
      node_.kernels.complete(blocks(row) + reader_column(column) / block_size, run / block_size);
    }
  }
  if (travels_as_floats_ && form_.readers.any_quantized) {
    for (size_t i = 0; i < blocks_; ++i) node_.kernels.quantize(floats(row) + i * block_size, blocks(row)[i]);
  }
  if (norm_ == Norm::rms) {
    const float* squares = &squares_[row * blocks_];
    const float mean = std::accumulate(squares, squares + blocks_, 0.0F) / static_cast<float>(form_.columns);
    inverse_rms_[row] = 1 / std::sqrt(mean + node_.spec().norm_epsilon);
  }
}

void Activation::exchange(ReadAhead& upcoming) {
  if (form_.is_local) return upcoming.clear();
  if (travels_) {
    upcoming.add_from(form_.side_columns > 0 ? form_.side_readers.first : form_.readers.first);
    node_.mesh.finish([&] { return upcoming.step(); });
  } else {
    node_.mesh.flush();  // other stages may be waiting for it
  }
  upcoming.clear();
  node_.pool.for_each(rows_, [&](size_t row) {
    finish_row(row);
    if (form_.side_columns > 0 && row < side_->rows_) side_->finish_row(row);
  });
  node_.profile.lap(Activity::exchange);
}

void Activation::multiply(const Matrix& matrix, size_t strip, std::span<const uint32_t> rows,
                          StripOutput& out) const {
  const auto run = [&](auto kernel, auto row_address) {
    decltype(row_address(0)) inputs[max_batch_size];
    std::ranges::transform(rows, inputs, row_address);
    kernel(matrix.type, matrix.strip(strip), form_.columns, inputs, rows.size(), &out.rows[0][0]);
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
  for (size_t i = 0; i < form_.columns; ++i) out[i] = floats(row)[i] * inverse_rms_[row];
}

}  // namespace bramble
