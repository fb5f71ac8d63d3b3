#include "engine/model/blocks/mlp.h"

#include "engine/model/blocks/list.h"
#include "engine/model/blocks/projection.h"

namespace bramble {
namespace {

class Mlp final : public Block {
 public:
  Mlp(const MlpSpec& spec, const BlockParts& parts)
      : Block({.columns = spec.width, .readers = parts.readers(Exchange::feed_forward_inner)}),
        node_(parts.node),
        weights_(parts, spec.gating, 0) {}

  void expand(const Batch& /*batch*/, const Activation& input, Activation& inner) override {
    inner.fill(weights_.gate.strips(), [&](Range strips) {
      weights_.expand(node_, strips, input, inner);
      return weights_.gate.rows.begin + strips.end * strip_rows;
    });
    node_.profile.lap(Activity::gate_up);
  }

  void contract(const Activation& inner, size_t strip, StripOutput& out) const override {
    inner.multiply(weights_.down, strip, out);
  }

 private:
  const Node& node_;
  MlpWeights weights_;
};

}  // namespace

MlpWeights::MlpWeights(const BlockParts& parts, Gating own_gating, uint32_t expert)
    : gating(own_gating),
      gate(parts.matrix(Role::gate, expert)),
      up(parts.matrix(Role::up, expert)),
      down(parts.matrix(Role::down, expert)),
      gate_bias(parts.vector(Role::gate_bias, expert)),
      up_bias(parts.vector(Role::up_bias, expert)),
      down_bias(parts.vector(Role::down_bias, expert)) {}

MlpWeights::MlpWeights(const BlockParts& parts, Gating own_gating)
    : gating(own_gating),
      gate(parts.matrix(Role::shared_gate)),
      up(parts.matrix(Role::shared_up)),
      down(parts.matrix(Role::shared_down)) {}

void MlpWeights::expand(const Node& node, Range strips, const Activation& input, Activation& inner) const {
  const std::span<const uint32_t> rows = input.all_rows();
  node.pool.for_each(strips.size(),
                     [&](size_t i) { expand(node.kernels, strips.begin + i, input, rows, inner, rows); });
}

void MlpWeights::expand(const KernelSet& kernels, size_t strip, const Activation& input,
                        std::span<const uint32_t> tokens, Activation& inner,
                        std::span<const uint32_t> inner_rows) const {
  StripOutput gated, linear;
  input.multiply(gate, strip, tokens, gated);
  input.multiply(up, strip, tokens, linear);
  add_bias(gate_bias, gate, strip, tokens.size(), gated);
  add_bias(up_bias, up, strip, tokens.size(), linear);
  kernels.apply_gate(gating, &gated.rows[0][0], &linear.rows[0][0], tokens.size() * strip_rows);
  for (size_t i = 0; i < tokens.size(); ++i) {
    inner.write(inner_rows[i], gate.rows.begin + strip * strip_rows, gated.rows[i]);
  }
}

std::unique_ptr<Block> make_block(const MlpSpec& spec, const BlockParts& parts) {
  return std::make_unique<Mlp>(spec, parts);
}

BlockCost cost_of(const MlpSpec& spec, const Slice& slice, size_t /*batch_size*/) {
  return {.inner_columns = spec.width, .own_inner_columns = slice.of(spec.width, strip_rows).size()};
}

}  // namespace bramble
