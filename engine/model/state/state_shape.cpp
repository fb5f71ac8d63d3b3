#include "engine/model/state/state_shape.h"

#include "engine/model/blocks/list.h"

namespace bramble {

Range StateShape::heads_of(const Slice& slice) const {
  if (!slice.has_layer(layer)) return {};
  return serves == 0 ? Range{0, heads} : slice.serving(heads, serves);
}

// The next token sees itself too, so a window needs one position less.
Range StateShape::saved_positions(StateRun run) const {
  const size_t end = run.positions.end;
  if (window == 0) return run.positions;
  return {end - (run.has_fixed_state ? std::min(end, window - 1) : 0), end};
}

size_t StateShape::saved_bytes(StateRun run) const {
  return saved_positions(run).size() * position_bytes + (run.has_fixed_state ? recurrent_bytes : 0);
}

std::vector<StateShape> state_shapes(const ModelSpec& spec) {
  std::vector<StateShape> shapes;
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    StateShape shape =
        std::visit([](const auto& mixer) { return state_shape_of(mixer); }, spec.layers[layer].mixer);
    shape.layer = layer;
    if (shape.heads > 0) shapes.push_back(shape);
  }
  if (spec.has_draft_head) {
    shapes.push_back({.heads = 1,
                      .serves = 0,
                      .recurrent_bytes = spec.width * sizeof(float),
                      .layer = spec.main_layers()});
  }
  return shapes;
}

size_t saved_bytes(const std::vector<StateShape>& shapes, StateRun run) {
  size_t bytes = 0;
  for (const StateShape& shape : shapes) bytes += shape.heads * shape.saved_bytes(run);
  return bytes;
}

}  // namespace bramble
