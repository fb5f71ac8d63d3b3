// The IQ1 to IQ3 types, whose files hold each run of 4 or 8 weights as an index into a codebook, with signs.
// Here each weight gets a code of its own: its digit in the codebook's entry, under a bit for its sign.
#include <array>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "engine/kernels/codebook_sets.h"
#include "engine/kernels/file_blocks.h"

namespace bramble {
namespace {

using file_blocks::u16;

// Each entry has a byte for each digit.
using Codebook = std::vector<uint64_t>;

[[gnu::cold]] Codebook expand_codebook(std::string_view set, size_t base) {
  Codebook entries;
  for (size_t number = 0; number < 4 * set.size(); ++number) {
    const char hex = set[number / 4];
    if ((((hex <= '9' ? hex - '0' : hex - 'a' + 10) >> (number % 4)) & 1) == 0) continue;
    uint64_t entry = 0;
    for (size_t rest = number, shift = 0; rest > 0; rest /= base, shift += 8) entry |= (rest % base) << shift;
    entries.push_back(entry);
  }
  return entries;
}

struct Codebooks {
  Codebook iq1 = expand_codebook(codebook_sets::iq1, 3);
  Codebook iq2_xxs = expand_codebook(codebook_sets::iq2_xxs, 3);
  Codebook iq2_xs = expand_codebook(codebook_sets::iq2_xs, 3);
  Codebook iq2_s = expand_codebook(codebook_sets::iq2_s, 3);
  Codebook iq3_xxs = expand_codebook(codebook_sets::iq3_xxs, 8);
  Codebook iq3_s = expand_codebook(codebook_sets::iq3_s, 8);
};

// Byte i of an element is bit i of its index.
constexpr auto bits_as_bytes = [] {
  std::array<uint64_t, 256> spread{};
  for (size_t bits = 1; bits < spread.size(); ++bits) spread[bits] = spread[bits / 2] << 8 | bits % 2;
  return spread;
}();

// The bits from `first` up of a little-endian field.
unsigned bit_field(const uint8_t* bytes, size_t first, size_t width) {
  const unsigned both = first % 8 + width > 8 ? u16(bytes + first / 8) : bytes[first / 8];
  return (both >> (first % 8)) & ((1U << width) - 1);
}

// Some types store seven signs of eight, since the number of negative ones is always even.
unsigned with_eighth_sign(unsigned seven) {
  return seven | static_cast<unsigned>(__builtin_parity(seven)) << 7;
}

int8_t odd_sub_scale(unsigned stored) {
  return static_cast<int8_t>(2 * stored + 1);
}

constexpr size_t group_runs = 32;  // of 8 weights

template <int CodeBits>
void set_run(Group& group, size_t run, uint64_t digits, unsigned signs) {
  const uint64_t codes = digits | bits_as_bytes[signs] << (CodeBits - 1);
  std::memcpy(&group.codes[run / 4][run % 4 * 8], &codes, 8);
}

// The XXS types end each block with 32 bits: four times seven signs, and a sub-scale.
unsigned xxs_signs(const uint8_t* word, size_t run) {
  return with_eighth_sign(bit_field(word, run % 4 * 7, 7));
}

// scale indexes-low[32], then 16 bits a block: four times the three high bits, a sub-scale and one sign
void read_iq1_s(const uint8_t* bytes, const Codebook& book, Group& group) {
  for (size_t run = 0; run < group_runs; ++run) {
    const unsigned word = u16(bytes + 34 + run / 4 * 2);
    set_run<3>(group, run, book[bytes[2 + run] | ((word >> (run % 4 * 3)) & 7) << 8], (word >> 15) * 255);
    group.sub_scales[run / 2] = odd_sub_scale((word >> 12) & 7);
  }
}

// indexes-low[32], a nibble a run with three high bits and one sign, then four times 16 bits: four
// sub-scales and a nibble of the scale
void read_iq1_m(const uint8_t* bytes, const Codebook& book, Group& group) {
  group.scale = 0;
  for (size_t i = 0; i < 4; ++i) group.scale |= (bytes[49 + 2 * i] >> 4) << (4 * i);
  for (size_t run = 0; run < group_runs; ++run) {
    const unsigned high = bit_field(bytes + 32, 4 * run, 4);
    set_run<3>(group, run, book[bytes[run] | (high & 7) << 8], (high >> 3) * 255);
    group.sub_scales[run / 2] = odd_sub_scale(bit_field(bytes + 48 + run / 8 * 2, run / 2 % 4 * 3, 3));
  }
}

// scale, then for each block: indexes[4] signs-and-sub-scale[4]
void read_iq2_xxs(const uint8_t* bytes, const Codebook& book, Group& group) {
  for (size_t run = 0; run < group_runs; ++run) {
    const uint8_t* block = bytes + 2 + run / 4 * 8;
    set_run<3>(group, run, book[block[run % 4]], xxs_signs(block + 4, run));
    group.sub_scales[run / 2] = odd_sub_scale(block[7] >> 4);
  }
}

// scale, 16 bits a run with an index of nine and seven signs, sub-scales[8]
void read_iq2_xs(const uint8_t* bytes, const Codebook& book, Group& group) {
  for (size_t run = 0; run < group_runs; ++run) {
    const unsigned word = u16(bytes + 2 + 2 * run);
    set_run<3>(group, run, book[word & 511], with_eighth_sign(word >> 9));
    group.sub_scales[run / 2] = odd_sub_scale(bit_field(bytes + 66, run / 2 * 4, 4));
  }
}

// scale indexes-low[32] signs[32] indexes-high[8] sub-scales[8]
void read_iq2_s(const uint8_t* bytes, const Codebook& book, Group& group) {
  for (size_t run = 0; run < group_runs; ++run) {
    set_run<3>(group, run, book[bytes[2 + run] | bit_field(bytes + 66, 2 * run, 2) << 8], bytes[34 + run]);
    group.sub_scales[run / 2] = odd_sub_scale(bit_field(bytes + 74, run / 2 * 4, 4));
  }
}

// scale indexes[64] signs-and-sub-scales[32]
void read_iq3_xxs(const uint8_t* bytes, const Codebook& book, Group& group) {
  for (size_t run = 0; run < group_runs; ++run) {
    const uint8_t* word = bytes + 66 + run / 4 * 4;
    set_run<4>(group, run, book[bytes[2 + 2 * run]] | book[bytes[3 + 2 * run]] << 32, xxs_signs(word, run));
    group.sub_scales[run / 4] = odd_sub_scale(word[3] >> 4);
  }
}

// scale indexes-low[64] indexes-high[8] signs[32] sub-scales[4]
void read_iq3_s(const uint8_t* bytes, const Codebook& book, Group& group) {
  const auto entry = [&](size_t i) { return book[bytes[2 + i] | bit_field(bytes + 66, i, 1) << 8]; };
  for (size_t run = 0; run < group_runs; ++run) {
    set_run<4>(group, run, entry(2 * run) | entry(2 * run + 1) << 32, bytes[74 + run]);
    group.sub_scales[run / 4] = odd_sub_scale(bit_field(bytes + 106, run / 4 * 4, 4));
  }
}

}  // namespace

// Not inlined into each type's loops, to keep the build short.
[[gnu::noinline]] void file_blocks::read_with_codebook(WeightType type, const uint8_t* bytes, Group& group) {
  static const Codebooks books;
  group.scale = u16(bytes);
  switch (type) {
    case WeightType::iq1_s:
      return read_iq1_s(bytes, books.iq1, group);
    case WeightType::iq1_m:
      return read_iq1_m(bytes, books.iq1, group);
    case WeightType::iq2_xxs:
      return read_iq2_xxs(bytes, books.iq2_xxs, group);
    case WeightType::iq2_xs:
      return read_iq2_xs(bytes, books.iq2_xs, group);
    case WeightType::iq2_s:
      return read_iq2_s(bytes, books.iq2_s, group);
    case WeightType::iq3_xxs:
      return read_iq3_xxs(bytes, books.iq3_xxs, group);
    case WeightType::iq3_s:
      return read_iq3_s(bytes, books.iq3_s, group);
    default:
      std::abort();
  }
}

}  // namespace bramble
