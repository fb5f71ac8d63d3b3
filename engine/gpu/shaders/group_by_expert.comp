// Sorts a batch's items into the tiles of product.glsl, so that an expert's weights are read once for each
// tile. The order of the tiles changes no result. There is one group.
#version 460
#include "memory.glsl"

const uint threads = 256;
layout(local_size_x = threads) in;
layout(push_constant) uniform Arguments {
  Words choices;  // [items]
  Words tiles;    // [tile_count][tile_items]
  uint items;
  uint experts;
  uint tile_count;
};

const uint max_experts = 1024;
const uint tile_items = 16;
shared uint places[max_experts];  // first how many items each has, and then where its next one goes
shared uint taken;

void main() {
  const uint thread = gl_LocalInvocationIndex;
  if (thread == 0) taken = 0;
  for (uint i = thread; i < experts; i += threads) places[i] = 0;
  barrier();
  for (uint i = thread; i < items; i += threads) atomicAdd(places[choices.at[i]], 1);
  barrier();
  for (uint i = thread; i < experts; i += threads) {
    const uint padded = divide_up(places[i], tile_items) * tile_items;
    const uint first = atomicAdd(taken, padded);
    for (uint gap = places[i]; gap < padded; ++gap) tiles.at[first + gap] = ~0u;
    places[i] = first;
  }
  barrier();
  for (uint i = taken + thread; i < tile_count * tile_items; i += threads) tiles.at[i] = ~0u;
  for (uint i = thread; i < items; i += threads) tiles.at[atomicAdd(places[choices.at[i]], 1)] = i;
}
