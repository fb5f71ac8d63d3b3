#include "engine/kernels/repack.h"

#include <algorithm>
#include <cstring>

#include "engine/kernels/file_blocks.h"

namespace bramble {
namespace {

// Writes bits `From` to `From + Width` of a block's codes as one row's part of `Width` lines.
template <int Width, int From>
void write_plane(const uint8_t* codes, std::byte* row_in_line) {
  constexpr int quads_per_line = 8 / Width;
  constexpr uint32_t mask = 0x01010101U * ((1U << Width) - 1);
  for (int line = 0; line < Width; ++line) {
    uint32_t word = 0;
    for (int i = 0; i < quads_per_line; ++i) {
      uint32_t quad = 0;
      std::memcpy(&quad, codes + (line * quads_per_line + i) * 4, 4);
      word |= ((quad >> From) & mask) << (i * Width);
    }
    std::memcpy(row_in_line + line * line_bytes, &word, 4);
  }
}

template <Layout L>
void write_sub_scales(const Group& group, size_t block, std::byte* row_in_block) {
  const auto sub_scale = [&](size_t i) { return static_cast<std::byte>(group.sub_scales[i]); };
  const auto sub_minimum = [&](size_t i) {
    return L.minimum ? std::byte{group.sub_minimums[i]} : std::byte{};
  };
  if constexpr (L.odd_sub_scales) {
    row_in_block[0] = sub_scale(2 * block) >> 1 | sub_scale(2 * block + 1) >> 1 << 4;
  } else if constexpr (L.half_blocks) {
    for (size_t half = 0; half < 2; ++half) {
      row_in_block[half * panel_rows] = sub_scale(2 * block + half) | sub_minimum(2 * block + half) << 4;
    }
  } else {
    row_in_block[0] = sub_scale(block);
    if constexpr (L.minimum) row_in_block[panel_rows] = sub_minimum(block);
  }
}

template <Layout L>
void write_group(const Group& group, size_t row, std::byte* out) {
  if constexpr (L.exponent) {
    out[row] = static_cast<std::byte>(group.exponent);
  } else {
    std::memcpy(out + 2 * row, &group.scale, 2);
  }
  if constexpr (L.minimum) std::memcpy(out + 2 * (panel_rows + row), &group.minimum, 2);
  out += L.header_bytes();
  for (size_t block = 0; block < L.group_blocks; ++block, out += L.block_bytes()) {
    if constexpr (L.group_blocks > 1) write_sub_scales<L>(group, block, out + row);
    std::byte* lines = out + L.sub_scale_bytes() + 4 * row;
    constexpr int low = L.low_bits();
    write_plane<low, 0>(group.codes[block], lines);
    if constexpr (L.bits > low) write_plane<L.bits - low, low>(group.codes[block], lines + low * line_bytes);
  }
}

template <WeightType Type>
void repack_quantized(const std::byte* file_rows, size_t rows, size_t columns, std::byte* strips) {
  constexpr Layout layout = layout_of(Type);
  const size_t groups = columns / (layout.group_blocks * block_size);
  const size_t file_block_bytes = type_info(Type).block_bytes;
  for (size_t first = 0; first < rows; first += panel_rows) {
    const size_t count = std::min(panel_rows, rows - first);
    for (size_t index = 0; index < groups; ++index, strips += layout.group_bytes()) {
      for (size_t row = 0; row < count; ++row) {
        Group group;
        read_group<Type>(file_rows + ((first + row) * groups + index) * file_block_bytes, group);
        write_group<layout>(group, row, strips);
      }
    }
  }
}

template <size_t Bytes>
void repack_floats(const std::byte* file_rows, size_t rows, size_t columns, std::byte* strips) {
  // A cache line of each row at a time: rows a power of two apart would otherwise evict each other.
  constexpr size_t step = line_bytes / Bytes;
  for (size_t first = 0; first < rows; first += strip_rows, strips += strip_rows * columns * Bytes) {
    const size_t count = std::min(strip_rows, rows - first);
    for (size_t start = 0; start < columns; start += step) {
      const size_t end = std::min(columns, start + step);
      for (size_t row = 0; row < count; ++row) {
        const std::byte* source = file_rows + (first + row) * columns * Bytes;
        for (size_t column = start; column < end; ++column) {
          const size_t place = column % 2 * ((columns + 1) / 2) + column / 2;
          std::memcpy(strips + (place * strip_rows + row) * Bytes, source + column * Bytes, Bytes);
        }
      }
    }
  }
}

}  // namespace

size_t strip_bytes(WeightType type, size_t columns) {
  if (!is_quantized(type)) return file_bytes(type, strip_rows * columns);
  const Layout layout = layout_of(type);
  return strip_rows / panel_rows * (columns / (layout.group_blocks * block_size)) * layout.group_bytes();
}

void repack(WeightType type, const std::byte* file_rows, size_t rows, size_t columns, std::byte* strips) {
  if (is_quantized(type)) {
    visit_quantized(type, [&](auto tag) { repack_quantized<tag.type>(file_rows, rows, columns, strips); });
  } else if (type == WeightType::f32) {
    repack_floats<4>(file_rows, rows, columns, strips);
  } else {
    repack_floats<2>(file_rows, rows, columns, strips);
  }
}

}  // namespace bramble
