// An MLP beside a mixture of experts. Their inner vectors share one exchange, and so do their outputs.
#include <array>
#include <cmath>

#include "engine/model/blocks/experts.h"
#include "engine/model/blocks/list.h"

namespace bramble {
namespace {

ActivationForm form_of_branches(const BranchesSpec& spec, const BlockParts& parts) {
  return {.columns = spec.experts.width,
          .readers = parts.readers(Exchange::feed_forward_inner),
          .rows_per_token = spec.experts.used,
          .side_columns = spec.dense.width,
          .side_readers = readers_of({parts.matrix(Role::shared_down)})};
}

// The block's input is normed for the MLP. The router and the experts read the residual through other norms.
class Branches final : public Block {
 public:
  Branches(const BranchesSpec& spec, const BlockParts& parts)
      : Block(form_of_branches(spec, parts)),
        node_(parts.node),
        workspace_(parts.workspace),
        dense_(parts, spec.dense.gating),
        experts_(spec.experts, parts, 1 / std::sqrt(static_cast<float>(node_.spec().width))),
        router_input_(own_input(workspace_.router_input, parts.vector(Role::router_norm),
                                readers_of({parts.matrix(Role::router)}))),
        experts_input_(own_input(workspace_.experts_input, parts.vector(Role::experts_norm),
                                 readers_of({parts.matrix(Role::gate), parts.matrix(Role::up)}))),
        post_norms_{parts.vector(Role::dense_post_norm), parts.vector(Role::experts_post_norm)} {}

  void expand(const Batch& /*batch*/, const Activation& input, Activation& inner) override {
    dense_.expand(node_, {0, dense_.gate.strips()}, input, inner.side());
    experts_.route_and_expand(normed(router_input_, input.rows()), normed(experts_input_, input.rows()),
                              inner);
  }

  void contract(const Activation& inner, size_t strip, StripOutput& out) const override {
    experts_.contract(inner, strip, out);
  }
  void contract_branch(size_t branch, const Activation& inner, size_t strip,
                       StripOutput& out) const override {
    branch == 0 ? inner.side().multiply(dense_.down, strip, out) : contract(inner, strip, out);
  }
  std::span<const std::span<const float>> branch_norms() const override { return post_norms_; }
  void list_chosen_matrices(ReadAhead& upcoming) const override { experts_.list_chosen_matrices(upcoming); }

 private:
  struct Input {
    Activation& values;
    std::span<const float> norm;
    ActivationForm form;
  };

  Input own_input(std::unique_ptr<Activation>& shared, std::span<const float> norm,
                  const Readers& readers) const {
    const ActivationForm form{.columns = node_.spec().width, .readers = readers, .is_local = true};
    if (!shared) shared = std::make_unique<Activation>(node_, Activation::Norm::rms);
    shared->reserve(form);
    return {*shared, norm, form};
  }

  const Activation& normed(const Input& input, size_t tokens) const {
    const size_t width = input.form.columns;
    input.values.begin(input.form, tokens);
    input.values.write_rows([&](size_t token) {
      input.values.write_normed(token, 0, {workspace_.residual + token * width, width}, input.norm.data());
    });
    return input.values;
  }

  const Node& node_;
  Workspace& workspace_;
  MlpWeights dense_;
  Experts experts_;
  Input router_input_, experts_input_;
  std::array<std::span<const float>, 2> post_norms_;
};

}  // namespace

std::unique_ptr<Block> make_block(const BranchesSpec& spec, const BlockParts& parts) {
  return std::make_unique<Branches>(spec, parts);
}

BlockCost cost_of(const BranchesSpec& spec, const Slice& slice, size_t batch_size) {
  ExpertsSpec alike = spec.experts;
  alike.shared_width = spec.dense.width;
  return cost_of(alike, slice, batch_size);
}

}  // namespace bramble
