// A gated short convolution. Its heads are strips of 32 channels.
#include "engine/model/blocks/list.h"
#include "engine/model/blocks/recurrent.h"

namespace bramble {
namespace {

class ShortConv final : public RecurrentBlock {
 public:
  ShortConv(const ShortConvSpec& spec, const BlockParts& parts)
      : RecurrentBlock({.columns = spec.channels, .readers = parts.readers(Exchange::mixer_inner)},
                       (spec.taps - 1) * strip_rows, parts.matrix(Role::conv_output), parts),
        taps_(spec.taps),
        weights_(parts.vector(Role::conv_taps)),
        input_gate_(projection.add(parts.matrix(Role::conv_input, 0))),
        output_gate_(projection.add(parts.matrix(Role::conv_input, 1))),
        value_(projection.add(parts.matrix(Role::conv_input, 2))) {}

 private:
  void advance(size_t own_head, const Run& run, float* state) const override {
    const size_t channel = (own_heads.begin + own_head) * strip_rows;
    alignas(64) StripRun values;
    for (size_t token = 0; token < run.tokens; ++token) {
      const float* row = run.row(token) + own_head * strip_rows;
      for (size_t i = 0; i < strip_rows; ++i) values[token][i] = row[input_gate_ + i] * row[value_ + i];
    }
    convolve(&weights_[channel * taps_], taps_, state, run.tokens, values);
    for (size_t token = run.first_output; token < run.tokens; ++token) {
      const float* gates = run.row(token) + own_head * strip_rows + output_gate_;
      for (size_t i = 0; i < strip_rows; ++i) values[token][i] *= gates[i];
      run.write(token, channel, values[token]);
    }
  }

  size_t taps_;
  std::span<const float> weights_;
  size_t input_gate_, output_gate_, value_;  // B, C and x, as columns of the projection
};

}  // namespace

std::unique_ptr<Block> make_block(const ShortConvSpec& spec, const BlockParts& parts) {
  return std::make_unique<ShortConv>(spec, parts);
}

BlockCost cost_of(const ShortConvSpec& spec, const Slice& slice, size_t /*batch_size*/) {
  return RecurrentBlock::cost(spec.channels / strip_rows, strip_rows, (spec.taps - 1) * strip_rows,
                              3 * slice.of(spec.channels, strip_rows).size(), slice);
}

StateShape state_shape_of(const ShortConvSpec& spec) {
  return {.heads = spec.channels / strip_rows,
          .recurrent_bytes = (spec.taps - 1) * strip_rows * sizeof(float)};
}

}  // namespace bramble
