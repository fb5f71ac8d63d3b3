// A matrix's input, one row per token. Each rank writes its own columns; an exchange gives every rank all.
//
// What travels is the form that one node would use anyway, so the number of ranks changes no bit: int8
// blocks, or floats if a matrix that reads it has float weights.
#pragma once

#include <memory>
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
  bool is_local = false;  // every rank writes all columns, and nothing travels
  // If set, a unit is runs of this many columns, and the readers want every unit's first run, then every
  // second one, and so on.
  size_t run = 0;
  // Of a second vector for each token, which travels in the same exchange. It is written first.
  size_t side_columns = 0;
  Readers side_readers;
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
  Activation& side() const { return *side_; }
  // 0 to rows() - 1.
  std::span<const uint32_t> all_rows() const;

  // Thread-safe for different parts. With Norm::rms, `values` is one block and `squares` its sum of squares.
  void write(size_t row, size_t column, std::span<const float> values, float squares = 0);
  // With Norm::rms: whole blocks of a vector, and of the norm's weights.
  void write_normed(size_t row, size_t column, std::span<const float> values, const float* weights);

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
  // In its place, for a local form: writes each row with write_row(row), on all threads.
  template <class WriteRow>
  void write_rows(const WriteRow& write_row) {
    node_.pool.for_each(rows_, [&](size_t row) {
      write_row(row);
      finish_row(row);
    });
  }

  // out.rows[i] = a strip of `matrix` times rows[i], or times each row of a batch.
  void multiply(const Matrix& matrix, size_t strip, std::span<const uint32_t> rows, StripOutput& out) const;
  void multiply(const Matrix& matrix, size_t strip, StripOutput& out) const {
    multiply(matrix, strip, all_rows(), out);
  }
  // These two are for a form with float readers: a row with Norm::rms, and one without.
  void read(size_t row, float* out) const;
  const float* values(size_t row) const { return floats(row); }

 private:
  float* floats(size_t row) const { return floats_.data<float>() + row * float_stride_; }
  InputBlock* blocks(size_t row) const { return quantized_.data<InputBlock>() + row * block_stride_; }
  size_t record_bytes() const;
  void take_form(const ActivationForm& form, size_t tokens);
  std::byte* place_records(size_t rank, std::byte* start);
  std::byte* record(size_t rank, size_t row, size_t column) const;
  size_t reader_column(size_t column) const;
  template <class Copy>
  void copy_record(size_t rank, size_t row, size_t column, const Copy& copy);
  size_t parts_worth_sending() const;
  void offer(size_t columns_reached);
  void finish_row(size_t row);

  const Node& node_;
  std::span<const size_t> group_;
  Norm norm_;
  Pages floats_;
  Pages quantized_;
  Pages wire_;  // [rank][its columns / record_columns][rows] records, so that finished columns are one run of
                // bytes
  std::unique_ptr<Activation> side_;
  std::vector<float> squares_;      // [row][blocks]
  std::vector<float> inverse_rms_;  // [row]

  // Since begin.
  ActivationForm form_;
  bool travels_ = false;
  std::vector<Range> slices_;                     // per rank
  std::vector<std::byte*> records_;               // per rank
  std::vector<std::span<std::byte>> wire_parts_;  // per rank
  size_t rows_ = 0;
  size_t blocks_ = 0;
  size_t float_stride_ = 0;
  size_t block_stride_ = 0;
  size_t record_columns_ = 0;  // a block, or a head if that can end inside a block
  bool travels_as_floats_ = false;
};

}  // namespace bramble
