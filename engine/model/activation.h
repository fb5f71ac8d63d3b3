// A matrix's input, one row per token. Each rank writes its own columns; an exchange gives every rank all.
//
// What travels is the form that one node would use anyway, so the number of ranks changes no bit: int8
// blocks, or floats if a matrix that reads it has float weights.
#pragma once

#include <span>
#include <vector>

#include "engine/cpu/pages.h"
#include "engine/model/node.h"
#include "engine/model/read_ahead.h"
#include "engine/model/weights.h"

namespace bramble {

// A strip's results for up to a whole batch: [row][32].
struct alignas(64) StripOutput {
  float rows[max_batch_size][strip_rows];
};

// What one exchange of one layer gathers.
struct ActivationForm {
  size_t columns = 0;
  size_t unit = strip_rows;  // columns that one rank writes together
  Readers readers;
  size_t rows_per_token = 1;
};

class Activation {
 public:
  // With RMSNorm, rows hold the residual times the norm's weights. The divisor is one number per row, so
  // multiply applies it to the product instead, and no exchange is needed to learn it first.
  enum class Norm { none, rms };

  Activation(const Node& node, Norm norm);
  // Makes room for a whole batch in this form. Call it for each form before the first step.
  void reserve(const ActivationForm& form);

  // Of a row: padded, so that the rows of a tile do not share cache sets.
  static size_t float_stride(size_t columns) { return round_up(columns, 16) + 16; }
  static size_t block_stride(size_t columns) { return columns / block_size + 4; }

  // Starts anew.
  void begin(const ActivationForm& form, size_t tokens);
  size_t rows() const { return rows_; }
  // 0 to rows() - 1.
  std::span<const uint32_t> all_rows() const;

  // Thread-safe for different parts. With Norm::rms, `values` is one block and `squares` its sum of squares.
  void write(size_t row, size_t column, std::span<const float> values, float squares = 0);

  // Calls produce(Range) on successive parts of 0 to `items`, which must write this rank's columns in order
  // and return how many columns they have reached. Each part travels while the next is computed.
  template <class Produce>
  void fill(size_t items, const Produce& produce) {
    const size_t parts = std::min(items, parts_worth_sending());
    for (size_t part = 0; part < parts; ++part) {
      const size_t reached = produce(Range{items * part / parts, items * (part + 1) / parts});
      if (part + 1 < parts) offer(reached);
    }
  }

  // Sends the rest and waits for the other ranks' columns. Meanwhile it reads ahead, up to and past its
  // readers.
  void exchange(ReadAhead& upcoming);

  // out.rows[i] = a strip of `matrix` times rows[i], or times each row of a batch.
  void multiply(const Matrix& matrix, size_t strip, std::span<const uint32_t> rows, StripOutput& out) const;
  void multiply(const Matrix& matrix, size_t strip, StripOutput& out) const {
    multiply(matrix, strip, all_rows(), out);
  }
  // A row's values, in a form with Norm::rms that has float readers.
  void read(size_t row, float* out) const;

 private:
  float* floats(size_t row) const { return floats_.data<float>() + row * float_stride_; }
  InputBlock* blocks(size_t row) const { return quantized_.data<InputBlock>() + row * block_stride_; }
  size_t record_bytes() const;
  std::byte* record(size_t row, size_t column) const;
  template <class Copy>
  void copy_record(size_t row, size_t column, const Copy& copy);
  size_t parts_worth_sending() const;
  void offer(size_t columns_reached);
  void finish_row(size_t row);

  const Node& node_;
  Norm norm_;
  Pages floats_;
  Pages quantized_;
  Pages wire_;  // [columns / record_columns][rows] records, so that finished columns are one run of bytes
  std::vector<float> squares_;      // [row][blocks]
  std::vector<float> inverse_rms_;  // [row]

  // Since begin.
  Readers readers_;
  std::vector<Range> slices_;                     // per rank
  std::vector<std::span<std::byte>> wire_parts_;  // per rank
  size_t rows_ = 0;
  size_t columns_ = 0;
  size_t blocks_ = 0;
  size_t float_stride_ = 0;
  size_t block_stride_ = 0;
  size_t record_columns_ = 0;  // a block, or a head if that can end inside a block
  bool travels_as_floats_ = false;
};

}  // namespace bramble
