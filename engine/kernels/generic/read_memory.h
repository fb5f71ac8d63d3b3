// Reads memory as fast as one core can, to give the bound that decoding is held against.
#pragma once

#include "engine/kernels/generic/lanes.h"
#include "engine/kernels/layout.h"

namespace bramble {
namespace {

// Some CPUs need several streams at once to keep enough cache misses in flight.
template <class Isa>
uint32_t read_memory(const std::byte* memory, size_t bytes, size_t streams) {
  using Words = typename Isa::Words;
  const size_t stream_bytes = bytes / streams / line_bytes * line_bytes;
  Words sum{};
  for (const std::byte* first = memory; first != memory + stream_bytes; first += line_bytes) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const std::byte* line = first + stream * stream_bytes;
      __builtin_prefetch(line + Isa::prefetch_distance);
      sum += load_as<Words>(line);
    }
  }
  return fold_lanes(sum, add);
}

}  // namespace
}  // namespace bramble
