// What the mixers share that carry a state from token to token: the order of their work, undoing a wrong
// draft, and a short convolution.
#pragma once

#include <optional>

#include "engine/model/blocks/projection.h"
#include "engine/model/state/recurrent_state.h"

namespace bramble {

// Tokens are taken this many at a time, so that their vectors stay in the CPU's first caches.
constexpr size_t recurrent_run = 32;
using StripRun = float[recurrent_run][strip_rows];

// Ranks and threads divide it by heads, which share nothing. A head writes one unit of the inner vector.
class RecurrentBlock : public Block {
 public:
  void expand(const Batch& batch, const Activation& input, Activation& inner) final;
  void contract(const Activation& inner, size_t strip, StripOutput& out) const final {
    inner.multiply(output_, strip, out);
  }
  LayerState* state() final { return &state_; }

  // For a block whose heads each write `head_columns` of the inner vector and keep `head_floats` of state.
  static BlockCost cost(size_t heads, size_t head_columns, size_t head_floats, size_t scratch_columns,
                        const Slice& slice);

 protected:
  // At most recurrent_run tokens.
  struct Run {
    const float* projected;  // [tokens][stride]
    size_t stride;
    size_t tokens;
    size_t first_output;  // the tokens before it only change the state
    Activation* inner;
    size_t first_row;  // in `inner`, of that first output

    const float* row(size_t token) const { return projected + token * stride; }
    void write(size_t token, size_t column, std::span<const float> values) const {
      inner->write(first_row + token - first_output, column, values);
    }
  };

  RecurrentBlock(const ActivationForm& form, size_t head_floats, const Matrix& output,
                 const BlockParts& parts);

  // `state` is that of the head, which is counted from this rank's first.
  virtual void advance(size_t own_head, const Run& run, float* state) const = 0;

  // Replaces 32 channels of some tokens by their causal convolution. `weights` is [32][taps], and `history`
  // is the inputs before them, [taps - 1][32].
  void convolve(const float* weights, size_t taps, float* history, size_t tokens, StripRun& values) const;

  const Node& node;
  const Range own_heads;
  Projection projection;

 private:
  void advance_heads(Range heads, const float* projected, size_t tokens, float* state,
                     Activation* inner) const;
  void accept(size_t sequence, size_t length);

  Workspace& workspace_;
  const size_t head_floats_;
  Matrix output_;
  RecurrentState state_;
  // A tentative step runs on a copy of the state. The tokens that are accepted then run again on the real
  // one, from these rows of the projection.
  std::optional<size_t> tentative_position_;
  Pages tentative_rows_;
};

}  // namespace bramble
