#include "engine/model/blocks/mlp.h"

#include "engine/model/blocks/list.h"

namespace bramble {
namespace {

class Mlp final : public Block {
 public:
  Mlp(const MlpSpec& spec, const BlockParts& parts)
      : Block({.columns = spec.width, .readers = parts.readers(Exchange::feed_forward_inner)}),
        node_(parts.node),
        weights_(parts, 0) {}

  void expand(const Batch& /*batch*/, const Activation& input, Activation& inner) override {
    const std::span<const uint32_t> rows = input.all_rows();
    inner.fill(weights_.gate.strips(), [&](Range strips) {
      node_.pool.for_each(strips.size(), [&](size_t i) {
        weights_.expand(node_.kernels, strips.begin + i, input, rows, inner, rows);
      });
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

MlpWeights::MlpWeights(const BlockParts& parts, uint32_t expert)
    : gate(parts.matrix(Role::gate, expert)),
      up(parts.matrix(Role::up, expert)),
      down(parts.matrix(Role::down, expert)) {}

void MlpWeights::expand(const KernelSet& kernels, size_t strip, const Activation& input,
                        std::span<const uint32_t> tokens, Activation& inner,
                        std::span<const uint32_t> inner_rows) const {
  StripOutput gated, linear;
  input.multiply(gate, strip, tokens, gated);
  input.multiply(up, strip, tokens, linear);
  kernels.swiglu(&gated.rows[0][0], &linear.rows[0][0], tokens.size() * strip_rows);
  for (size_t i = 0; i < tokens.size(); ++i) {
    inner.write(inner_rows[i], gate.rows.begin + strip * strip_rows, gated.rows[i]);
  }
}

std::unique_ptr<Block> make_block(const MlpSpec& spec, const BlockParts& parts) {
  return std::make_unique<Mlp>(spec, parts);
}

BlockCost cost_of(const MlpSpec& spec, const Slice& slice) {
  return {.inner_columns = spec.width, .own_inner_columns = slice.of(spec.width, strip_rows).size()};
}

}  // namespace bramble
