#include "engine/model/blocks/recurrent.h"

#include <algorithm>
#include <utility>

namespace bramble {

RecurrentBlock::RecurrentBlock(const ActivationForm& form, size_t head_floats, const Matrix& output,
                               const BlockParts& parts)
    : Block(form),
      node(parts.node),
      own_heads(node.slice().of(form.columns / form.unit, 1)),
      projection(parts),
      workspace_(parts.workspace),
      head_floats_(head_floats),
      output_(output),
      state_(form.columns / form.unit, head_floats, node.slice(),
             [this](size_t sequence, size_t length) { accept(sequence, length); }) {}

BlockCost RecurrentBlock::cost(size_t heads, size_t head_columns, size_t head_floats, size_t scratch_columns,
                               const Slice& slice) {
  const size_t own = slice.of(heads, 1).size();
  return {.inner_columns = heads * head_columns,
          .own_inner_columns = own * head_columns,
          .scratch_columns = scratch_columns,
          .state_products = 4 * own * head_floats,
          .fixed_state_bytes = own * head_floats * sizeof(float),
          .undo_bytes = max_step_tokens * scratch_columns * sizeof(float)};
}

void RecurrentBlock::expand(const Batch& batch, const Activation& input, Activation& inner) {
  projection.run(input);
  node.profile.lap(Activity::qkv);
  const Pages* state = &state_.open(batch.sequence);
  if (batch.is_tentative) {
    tentative_position_ = batch.position;
    if (tentative_rows_.size() == 0) {
      tentative_rows_ = Pages(max_step_tokens * projection.columns() * sizeof(float));
    }
    std::copy(projection.row(0), projection.row(batch.tokens), tentative_rows_.data<float>());
    workspace_.tentative_state.assign(*state);
    state = &workspace_.tentative_state;
  }
  // A head is one thread's work, so a part that is sent early has a head for each thread.
  const size_t together = node.pool.size();
  inner.fill(divide_up(own_heads.size(), together), [&](Range groups) {
    const Range heads{groups.begin * together, std::min(groups.end * together, own_heads.size())};
    advance_heads(heads, projection.row(0), batch.tokens, state->data<float>(), &inner);
    return (own_heads.begin + heads.end) * inner_form.unit;
  });
  node.profile.lap(Activity::attention);
}

void RecurrentBlock::accept(size_t sequence, size_t length) {
  if (!tentative_position_) return;
  const size_t tokens = length - *std::exchange(tentative_position_, std::nullopt);
  advance_heads({0, own_heads.size()}, tentative_rows_.data<float>(), tokens,
                state_.open(sequence).data<float>(), nullptr);
}

void RecurrentBlock::advance_heads(Range heads, const float* projected, size_t tokens, float* state,
                                   Activation* inner) const {
  const size_t stride = projection.columns();
  const size_t silent = tokens - (inner != nullptr ? inner->rows() : 0);
  node.pool.for_each(heads.size(), [&](size_t i) {
    const size_t head = heads.begin + i;
    for (size_t first = 0; first < tokens; first += recurrent_run) {
      const size_t first_output = std::max(first, silent);
      const Run run{projected + first * stride, stride, std::min(recurrent_run, tokens - first),
                    first_output - first,       inner,  first_output - silent};
      advance(head, run, state + head * head_floats_);
    }
  });
}

void RecurrentBlock::convolve(const float* weights, size_t taps, float* history, size_t tokens,
                              StripRun& values) const {
  alignas(64) float by_tap[max_taps][strip_rows];
  for (size_t tap = 0; tap < taps; ++tap) {
    for (size_t channel = 0; channel < strip_rows; ++channel) {
      by_tap[tap][channel] = weights[channel * taps + tap];
    }
  }
  alignas(64) float inputs[(max_taps + recurrent_run) * strip_rows];
  const size_t remembered = (taps - 1) * strip_rows;
  std::copy_n(&values[0][0], tokens * strip_rows, std::copy_n(history, remembered, inputs));
  std::copy_n(inputs + tokens * strip_rows, remembered, history);
  node.kernels.convolve(&by_tap[0][0], taps, inputs, tokens, &values[0][0]);
}

}  // namespace bramble
