#include "engine/text/grammar/character_codes.h"

#include <algorithm>

#include "engine/text/utf8.h"

namespace bramble {
namespace {

using Rule = GrammarBuilder::Rule;
using CodeRanges = std::vector<SymbolSet::Range>;

// Splits the range until each of its digits, of so many bits, varies independently of the others.
void split_by_digits(SymbolSet::Range range, unsigned bits, CodeRanges& blocks) {
  const auto split_after = [&](char32_t last) {
    split_by_digits({range.first, last}, bits, blocks);
    split_by_digits({last + 1, range.last}, bits, blocks);
  };
  for (unsigned low_bits = bits; range.first >> low_bits != range.last >> low_bits; low_bits += bits) {
    const char32_t tail = (char32_t{1} << low_bits) - 1;
    if ((range.first & tail) != 0) return split_after(range.first | tail);
    if ((range.last & tail) != tail) return split_after((range.last & ~tail) - 1);
  }
  blocks.push_back(range);
}

CodeRanges blocks_within(const SymbolSet& characters, SymbolSet::Range limits, unsigned bits) {
  CodeRanges blocks;
  for (const SymbolSet::Range range : characters.ranges()) {
    const SymbolSet::Range both{std::max(range.first, limits.first), std::min(range.last, limits.last)};
    if (both.first <= both.last) split_by_digits(both, bits, blocks);
  }
  return blocks;
}

Rule code_unit_rule(GrammarBuilder& builder, const SymbolSet& units) {
  std::vector<Rule> options;
  for (const SymbolSet::Range block : blocks_within(units, {0, 0xFFFF}, 4)) {
    builder.effort().spend(64);
    std::vector<Rule> digits;
    for (const unsigned shift : {12, 8, 4, 0}) {
      SymbolSet spelled;
      for (char32_t digit = block.first >> shift & 15; digit <= (block.last >> shift & 15); ++digit) {
        for (const char32_t byte : {U"0123456789abcdef"[digit], U"0123456789ABCDEF"[digit]}) {
          spelled.add({byte, byte});
        }
      }
      digits.push_back(builder.one_byte(spelled));
    }
    options.push_back(builder.sequence(digits));
  }
  return builder.sequence({builder.literal("\\"), builder.literal("u"), builder.choice(options)});
}

}  // namespace

Rule utf8_rule(GrammarBuilder& builder, const SymbolSet& characters) {
  std::vector<Rule> options{builder.one_byte(characters.within({{0, 0x7F}}))};
  for (const SymbolSet::Range of_one_length :
       CodeRanges{{0x80, 0x7FF}, {0x800, 0xFFFF}, {0x10000, last_code_point}}) {
    for (const SymbolSet::Range block : blocks_within(characters, of_one_length, 6)) {
      std::string first;
      std::string last;
      append_utf8(first, block.first);
      append_utf8(last, block.last);
      std::vector<Rule> bytes;
      bytes.reserve(first.size());
      for (size_t index = 0; index < first.size(); ++index) {
        bytes.push_back(
            builder.one_byte({{static_cast<uint8_t>(first[index]), static_cast<uint8_t>(last[index])}}));
      }
      options.push_back(builder.sequence(bytes));
    }
  }
  return builder.choice(options);
}

Rule unicode_escape_rule(GrammarBuilder& builder, const SymbolSet& characters) {
  const auto high = [](char32_t code) -> char32_t { return 0xD800 + ((code - 0x10000) >> 10); };
  const auto low = [](char32_t code) -> char32_t { return 0xDC00 + (code & 0x3FF); };
  std::vector<Rule> options{code_unit_rule(builder, characters.within(SymbolSet::characters()))};
  for (const SymbolSet::Range block : blocks_within(characters, {0x10000, last_code_point}, 10)) {
    options.push_back(builder.sequence({code_unit_rule(builder, {{high(block.first), high(block.last)}}),
                                        code_unit_rule(builder, {{low(block.first), low(block.last)}})}));
  }
  return builder.choice(options);
}

}  // namespace bramble
