#include "engine/model/cost.h"

#include <algorithm>
#include <numeric>

#include "engine/model/blocks/list.h"

namespace bramble {
namespace {

std::vector<size_t> of_each_block(const ModelSpec& spec, const Slice& slice, size_t BlockCost::* figure) {
  std::vector<size_t> figures;
  for (const LayerSpec& layer : spec.layers) {
    figures.push_back(cost_of(layer.mixer, slice).*figure);
    figures.push_back(cost_of(layer.feed_forward, slice).*figure);
  }
  return figures;
}

}  // namespace

size_t state_bytes_per_position(const ModelSpec& spec, const Slice& slice) {
  const std::vector<size_t> bytes = of_each_block(spec, slice, &BlockCost::state_bytes);
  return std::accumulate(bytes.begin(), bytes.end(), size_t{0});
}

size_t scratch_columns(const ModelSpec& spec, const Slice& slice) {
  return std::ranges::max(of_each_block(spec, slice, &BlockCost::scratch_columns));
}

size_t working_columns(const ModelSpec& spec, const Slice& slice) {
  const size_t inner = std::ranges::max(of_each_block(spec, slice, &BlockCost::inner_columns));
  // Each value may be held as a float twice: for the kernels and for the wire.
  return 2 * (2 * spec.width + inner) + scratch_columns(spec, slice) +
         slice.of(spec.vocab_size, strip_rows).size();
}

}  // namespace bramble
