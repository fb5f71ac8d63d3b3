// Reads the strips of kernels/layout.h, and multiplies a block as kernels/generic/quantized_product.h does.
#include "product.glsl"

// The type's Layout and CodeTable.
layout(constant_id = 3) const uint bits = 8;
layout(constant_id = 4) const uint low_bits = 8;
layout(constant_id = 5) const int offset = 0;
layout(constant_id = 6) const bool has_minimum = false;
layout(constant_id = 7) const uint group_blocks = 1;
layout(constant_id = 8) const bool half_blocks = false;
layout(constant_id = 9) const bool odd_sub_scales = false;
layout(constant_id = 10) const bool has_exponent = false;
layout(constant_id = 11) const uint header_bytes = 0;
layout(constant_id = 12) const uint sub_scale_bytes = 0;
layout(constant_id = 13) const uint table_0 = 0;
layout(constant_id = 14) const uint table_1 = 0;
layout(constant_id = 15) const uint table_2 = 0;
layout(constant_id = 16) const uint table_3 = 0;
const bool has_table = table_0 != 0;
const uint block_bytes = sub_scale_bytes + bits * line_bytes;

shared uint table[16];

// A barrier must follow.
void fill_table() {
  const uint i = gl_LocalInvocationIndex;
  if (has_table && i < 16) table[i] = uvec4(table_0, table_1, table_2, table_3)[i / 4] >> (i % 4 * 8) & 0xFF;
}

// One block of four neighbouring rows, as it lies in memory. Unpacking is apart from loading, so that a
// thread can work on one block while the next is on its way.
struct PackedBlocks {
  uvec4 lines[8];
  uvec2 scales;
  uvec2 minimums;
  uvec2 sub_scales;
};

struct WeightBlock {
  uvec4 codes[2];
  float scale;
  float minimum;
  ivec2 half_scales;
  ivec2 half_minimums;
};

uint64_t panel_of(uint item, uint row) {
  return strip_of(item, row) + row % strip_rows / panel_rows * (strip_bytes / 2);
}

PackedBlocks load_blocks(uint64_t panel, uint row, uint index) {
  const uint four = row % panel_rows / 4;
  const uint64_t group = panel + index / group_blocks * (header_bytes + group_blocks * block_bytes);
  const uint64_t start = group + (header_bytes + index % group_blocks * block_bytes);
  PackedBlocks blocks;
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    blocks.lines[i] = i < bits ? WideWords(start + sub_scale_bytes + 16 * four).at[4 * i] : uvec4(0);
  }
  blocks.scales = has_exponent ? uvec2(Words(group).at[four]) : WordPairs(group).at[four];
  blocks.minimums = has_minimum ? WordPairs(group).at[4 + four] : uvec2(0);
  blocks.sub_scales = uvec2(sub_scale_bytes > 0 ? Words(start).at[four] : 0,
                            sub_scale_bytes > panel_rows ? Words(start).at[4 + four] : 0);
  return blocks;
}

uint plane_bits(PackedBlocks blocks, uint own, uint width, uint at, uint quad) {
  const uint word = blocks.lines[(at + quad * width / 8) % 8][own];
  return (word >> (quad * width % 8) & 0x01010101 * ((1 << width) - 1)) << at;
}

uint quad_codes(PackedBlocks blocks, uint own, uint quad) {
  uint word = plane_bits(blocks, own, low_bits, 0, quad);
  if (bits > low_bits) word |= plane_bits(blocks, own, bits - low_bits, low_bits, quad);
  if (!has_table) return word;
  return table[word & 15] | table[word >> 8 & 15] << 8 | table[word >> 16 & 15] << 16 |
         table[word >> 24] << 24;
}

float half_of(uvec2 halves, uint own) {
  return from_f16(halves[own / 2] >> own % 2 * 16 & 0xFFFF);
}

// `own` is one of the four rows.
WeightBlock unpack(PackedBlocks blocks, uint own) {
  WeightBlock block = WeightBlock(uvec4[](uvec4(0), uvec4(0)), 0, 0, ivec2(1), ivec2(0));
  [[unroll]] for (uint quad = 0; quad < 8; ++quad) {
    block.codes[quad / 4][quad % 4] = quad_codes(blocks, own, quad);
  }
  if (has_exponent) {
    const int exponent = bitfieldExtract(int(blocks.scales.x), int(8 * own), 8);
    block.scale = intBitsToFloat(max((exponent + 127) << 23, (exponent + 129) << 21));
    return block;
  }
  block.scale = half_of(blocks.scales, own);
  if (has_minimum) block.minimum = half_of(blocks.minimums, own);
  if (group_blocks == 1) return block;

  const ivec2 fields = bitfieldExtract(ivec2(blocks.sub_scales), int(8 * own), 8);
  if (!half_blocks) {
    block.scale *= fields.x;
    block.minimum *= fields.y;
  } else {
    block.half_scales = odd_sub_scales ? ivec2(fields.x << 1, fields.x >> 3) & 30 | 1
                        : has_minimum  ? fields & 15
                                       : fields;
    block.half_minimums = fields >> 4 & 15;
  }
  return block;
}

// Whether the device's own operations are right for it, as they are for an f16.
bool is_tame(WeightBlock block) {
  return !has_exponent || is_tame(block.scale, -24);
}

bool is_tame(InputBlock block) {
  return is_tame(block.scale, least_tame_beside_half);
}

// A row's sum gains x * y and then, in a type with a minimum, z * w.
vec4 block_terms(WeightBlock weight, InputBlock value, bool is_careful) {
  const float factor = is_careful ? times(weight.scale, value.scale) : weight.scale * value.scale;
  if (!half_blocks) {
    const int first = dot_bytes(weight.codes[0], value.codes[0], -offset * value.sum);
    return vec4(dot_bytes(weight.codes[1], value.codes[1], first), factor, weight.minimum, value.value_sum);
  }
  const ivec2 sums = ivec2(value.first_half_sum, value.sum - value.first_half_sum);
  const ivec2 dots = weight.half_scales * ivec2(dot_bytes(weight.codes[0], value.codes[0], -offset * sums.x),
                                                dot_bytes(weight.codes[1], value.codes[1], -offset * sums.y));
  const ivec2 codes = sums * weight.half_minimums;
  return vec4(dots.x + dots.y, factor, codes.x + codes.y,
              is_careful ? times(weight.minimum, value.scale) : weight.minimum * value.scale);
}

float add_tame_terms(vec4 terms, float sum) {
  sum = tame_fma(terms.x, terms.y, sum);
  return has_minimum ? tame_fma(terms.z, terms.w, sum) : sum;
}

InputBlock load_input(uint item, uint index) {
  return Blocks(inputs).at[item / items_per_input * (columns / block_size) + index];
}

// For the rare row or input that is not tame.
float careful_product(uint item, uint row) {
  const uint64_t panel = panel_of(item, row);
  float sum = 0;
  [[dont_unroll]] for (uint index = 0; index < columns / block_size; ++index) {
    const WeightBlock weight = unpack(load_blocks(panel, row, index), row % 4);
    const vec4 terms = block_terms(weight, load_input(item, index), true);
    sum = fused(terms.x, terms.y, sum);
    if (has_minimum) sum = fused(terms.z, terms.w, sum);
  }
  return sum;
}
