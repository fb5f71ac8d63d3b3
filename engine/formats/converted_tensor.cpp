#include "engine/formats/converted_tensor.h"

#include <algorithm>
#include <cstring>

#include "engine/io/file.h"
#include "engine/kernels/convert.h"

namespace bramble {
namespace {

class RowGatherer {
 public:
  RowGatherer(NamedTensor source, size_t first_row, size_t columns, bool is_vector,
              TensorConversion conversion)
      : source_(std::move(source)),
        conversion_(std::move(conversion)),
        first_row_(first_row),
        columns_(columns),
        is_vector_(is_vector) {}

  void operator()(size_t first, size_t count, std::byte* out) const {
    if (is_vector_) return read_vector(out);
    const SourceRows rows = source_rows(first, count);
    if (source_.scales) return read_mxfp4(rows, out);
    conversion_.is_transposed ? read_transposed(rows, out) : read_floats(rows, out);
  }

 private:
  // They lie close together, so one read takes all from the least to the greatest.
  struct SourceRows {
    size_t least = SIZE_MAX;
    size_t span = 0;
    std::vector<size_t> offsets;  // of each, from the least
  };

  SourceRows source_rows(size_t first, size_t count) const {
    SourceRows rows;
    for (size_t row = first_row_ + first; row < first_row_ + first + count; ++row) {
      rows.offsets.push_back(conversion_.source_row ? conversion_.source_row(row) : row);
      rows.least = std::min(rows.least, rows.offsets.back());
    }
    for (size_t& offset : rows.offsets) rows.span = std::max(rows.span, (offset -= rows.least) + 1);
    return rows;
  }

  static std::vector<std::byte> read_span(const NamedTensor& from, const SourceRows& rows, size_t row_bytes) {
    std::vector<std::byte> bytes(rows.span * row_bytes);
    from.file->read(from.offset + rows.least * row_bytes, bytes.size(), bytes.data());
    return bytes;
  }

  void read_vector(std::byte* out) const {
    const SourceRows rows = source_rows(0, columns_);
    std::vector<float> values(rows.span);
    dequantize(source_.type, read_span(source_, rows, file_bytes(source_.type, 1)).data(), values);
    for (const size_t offset : rows.offsets) {
      const float value =
          conversion_.change_value != nullptr ? conversion_.change_value(values[offset]) : values[offset];
      std::memcpy(out, &value, sizeof value);
      out += sizeof value;
    }
  }

  void read_floats(const SourceRows& rows, std::byte* out) const {
    const size_t size = file_bytes(source_.type, 1);
    const std::vector<std::byte> bytes = read_span(source_, rows, columns_ * size);
    // Columns move in whole heads, and those are multiples of 32.
    const size_t run = conversion_.source_column ? 32 : columns_;
    for (const size_t offset : rows.offsets) {
      for (size_t column = 0; column < columns_; column += run) {
        const size_t from = conversion_.source_column ? conversion_.source_column(column) : column;
        out = std::copy_n(&bytes[(offset * columns_ + from) * size], run * size, out);
      }
    }
  }

  // The file has [expert][column][row], and the rows asked for are of one expert.
  void read_transposed(const SourceRows& rows, std::byte* out) const {
    const size_t size = file_bytes(source_.type, 1);
    const size_t height = source_.dimensions.back();
    const size_t corner = rows.least / height * height * columns_ + rows.least % height;
    std::vector<std::byte> bytes(rows.span * size);
    for (size_t column = 0; column < columns_; ++column) {
      source_.file->read(source_.offset + (corner + column * height) * size, bytes.size(), bytes.data());
      for (size_t row = 0; row < rows.offsets.size(); ++row) {
        std::copy_n(&bytes[rows.offsets[row] * size], size, out + (row * columns_ + column) * size);
      }
    }
  }

  // A byte of the file holds the columns 2i and 2i + 1 of a block. GGUF's holds i and i + 16, after the
  // scale.
  void read_mxfp4(const SourceRows& rows, std::byte* out) const {
    const size_t blocks = columns_ / 32;
    const std::vector<std::byte> scales = read_span(*source_.scales, rows, blocks);
    const std::vector<std::byte> codes = read_span(source_, rows, blocks * 16);
    constexpr std::byte low{0x0F};
    for (const size_t offset : rows.offsets) {
      for (size_t block = offset * blocks; block < (offset + 1) * blocks; ++block) {
        *out++ = scales[block];
        for (size_t i = block * 16; i < block * 16 + 8; ++i) {
          *out++ = (codes[i] & low) | codes[i + 8] << 4;
          *out++ = codes[i] >> 4 | (codes[i + 8] & ~low);
        }
      }
    }
  }

  NamedTensor source_;
  TensorConversion conversion_;
  size_t first_row_;
  size_t columns_;
  bool is_vector_;
};

}  // namespace

void convert_on_read(Tensor& tensor, const NamedTensor& source, size_t first_row, bool is_vector,
                     const TensorConversion& conversion) {
  tensor.gather_rows = RowGatherer(source, first_row, tensor.shape.columns, is_vector, conversion);
  if (source.scales) tensor.scales_file = source.scales->file;
  if (is_vector) tensor.type = tensor.stored_type = WeightType::f32;
}

}  // namespace bramble
