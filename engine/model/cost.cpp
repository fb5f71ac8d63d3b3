#include "engine/model/cost.h"

#include <algorithm>
#include <numeric>

#include "engine/model/blocks/list.h"

namespace bramble {
namespace {

std::vector<size_t> of_each_block(const ModelConfig& config, const Slice& slice, size_t BlockCost::* figure) {
  std::vector<size_t> figures{0};  // for a rank without layers
  const Range layers = slice.layers_of(config.spec);
  for (const LayerSpec& layer : std::span(config.spec.layers).subspan(layers.begin, layers.size())) {
    figures.push_back(cost_of(layer.mixer, slice, config.batch_size).*figure);
    figures.push_back(cost_of(layer.feed_forward, slice, config.batch_size).*figure);
  }
  return figures;
}

size_t of_all_blocks(const ModelConfig& config, const Slice& slice, size_t BlockCost::* figure) {
  const std::vector<size_t> figures = of_each_block(config, slice, figure);
  return std::accumulate(figures.begin(), figures.end(), size_t{0});
}

}  // namespace

size_t state_bytes_per_position(const ModelConfig& config, const Slice& slice) {
  return of_all_blocks(config, slice, &BlockCost::state_bytes);
}

size_t fixed_state_bytes(const ModelConfig& config, const Slice& slice) {
  const size_t draft_state = config.spec.has_draft_head && slice.is_last() ? config.spec.width : 0;
  return of_all_blocks(config, slice, &BlockCost::fixed_state_bytes) + draft_state * sizeof(float);
}

size_t checkpoint_positions(const ModelConfig& config) {
  constexpr size_t most = 32768;  // reached only where hardly any layer has full attention
  const size_t per_position = std::max<size_t>(state_bytes_per_position(config, Slice()), 1);
  return std::min(divide_up(fixed_state_bytes(config, Slice()), per_position), most);
}

size_t cache_bytes_per_position(const ModelConfig& config, const Slice& slice) {
  return std::max(
      state_bytes_per_position(config, slice),
      divide_up(fixed_state_bytes(config, slice), std::max<size_t>(checkpoint_positions(config), 1)));
}

size_t scratch_columns(const ModelConfig& config, const Slice& slice) {
  return std::ranges::max(of_each_block(config, slice, &BlockCost::scratch_columns));
}

size_t working_bytes(const ModelConfig& config, const Slice& slice) {
  const ModelSpec& spec = config.spec;
  const size_t inner = std::ranges::max(of_each_block(config, slice, &BlockCost::inner_columns));
  const size_t whole_residual = spec.post_norms ? 4 * spec.width + 2 * spec.embedding_columns() : 0;
  const size_t draft_input = spec.has_draft_head ? 3 * spec.width : 0;
  // Each value may be held as a float twice: for the kernels and for the wire.
  const size_t columns = 2 * (2 * spec.width + inner + whole_residual + draft_input) +
                         scratch_columns(config, slice) +
                         (slice.is_last() ? slice.of(spec.vocab_size, strip_rows).size() : 0);
  return config.batch_size * columns * sizeof(float) + of_all_blocks(config, slice, &BlockCost::undo_bytes) +
         std::ranges::max(of_each_block(config, slice, &BlockCost::fixed_state_bytes));
}

}  // namespace bramble
