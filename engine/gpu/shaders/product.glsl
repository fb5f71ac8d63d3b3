// What the products share. An item is one row of the output: a token, or a token's use of one expert.
// The groups are [tiles of items][runs of the matrix's rows], so that neighbours read the same weights.
#include "arithmetic.glsl"

const uint tile_items = 16;
const uint no_item = 0xFFFFFFFFu;

layout(push_constant) uniform Arguments {
  uint64_t weights;    // [experts][strips]
  Floats biases;       // [experts][rows], or none
  uint64_t inputs;     // [items / items_per_input][columns], as floats or blocks
  Floats inverse_rms;  // of each input, or none
  Floats outputs;      // [items][rows]
  Words choices;       // each item's expert, or none
  Words tiles;         // [tiles][tile_items] of one expert each, or none
  uint rows;
  uint columns;
  uint strip_bytes;
  uint items;
  uint items_per_input;
  uint items_per_tile;  // without `tiles`, they are consecutive
  float unit;           // of the type's table
};

// Of this group's tile.
uint item_at(uint index) {
  const uint next = gl_WorkGroupID.x * items_per_tile + index;
  return word_or(uint64_t(tiles), next, index < items_per_tile && next < items ? next : no_item, weights);
}

uint expert_of(uint item) {
  return word_or(uint64_t(choices), min(item, items - 1), 0, weights);
}

uint64_t strip_of(uint item, uint row) {
  return weights + uint64_t(expert_of(item) * divide_up(rows, strip_rows) + row / strip_rows) * strip_bytes;
}

void finish(uint item, uint row, float sum) {
  if (unit != 1) sum = times(sum, unit);
  sum = times(sum, float_or(inverse_rms, min(item, items - 1) / items_per_input, 1, Floats(weights)));
  if (is_given(biases)) sum = plus(sum, biases.at[expert_of(item) * rows + row]);
  outputs.at[item * rows + row] = sum;
}
