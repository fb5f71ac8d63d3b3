// The residual of a model with post-norms. Such a norm needs all of a block's output before any of it can be
// added. So that output travels, as floats, and each rank does the adding and the next norm itself. A layer
// still has four exchanges.
#include <algorithm>

#include "engine/model/norm.h"
#include "engine/model/residual/layer_embeddings.h"
#include "engine/model/residual/residual.h"

namespace bramble {
namespace {

constexpr size_t max_branches = 2;

class WholeResidual final : public Residual {
 public:
  WholeResidual(const Node& own_node, const Weights& weights, Workspace& workspace, ReadAhead& upcoming);

  void start(size_t tokens, const EmbeddingRows& embeddings) override;
  void apply(const ResidualNorm& norm) override;
  void add_and_norm(const Block& block, const Activation& inner, const Addition& addition,
                    const ResidualNorm& norm) override;

 private:
  void gather_outputs(const Block& block, const Activation& inner, const ResidualNorm& next);
  void add_output(size_t token, const Block& block, const Addition& addition);
  template <class Change>
  void change_and_norm(const ResidualNorm& norm, const Change& change);

  const Weights& weights_;
  ReadAhead& upcoming_;
  const size_t width_;
  Activation outputs_;       // a row for each token and branch
  std::vector<float> sums_;  // [batch][branch][width]
  std::optional<LayerEmbeddings> layer_embeddings_;
};

WholeResidual::WholeResidual(const Node& own_node, const Weights& weights, Workspace& workspace,
                             ReadAhead& upcoming)
    : Residual(own_node),
      weights_(weights),
      upcoming_(upcoming),
      width_(columns.size()),
      outputs_(node, Activation::Norm::rms),
      sums_(max_branches * values.size()) {
  outputs_.reserve({.columns = width_, .rows_per_token = max_branches});
  workspace.residual = values.data();
  if (node.spec().layer_embedding_width > 0 && !node.group().empty()) {
    workspace.layer_embeddings = &layer_embeddings_.emplace(node, weights).prepared();
  }
}

// change(token) is followed by that row of `normed`.
template <class Change>
void WholeResidual::change_and_norm(const ResidualNorm& norm, const Change& change) {
  if (norm.weights.empty()) return node.pool.for_each(token_count, change);
  ActivationForm form = norm.form;
  form.is_local = true;
  normed.begin(form, token_count);
  normed.write_rows([&](size_t token) {
    change(token);
    normed.write_normed(token, 0, {row(token), width_}, norm.weights.data());
  });
}

void WholeResidual::start(size_t tokens, const EmbeddingRows& embeddings) {
  Residual::start(tokens, embeddings);
  if (layer_embeddings_) layer_embeddings_->start(rows(), embeddings, upcoming_);
}

void WholeResidual::apply(const ResidualNorm& norm) {
  change_and_norm(norm, [](size_t /*token*/) {});
}

void WholeResidual::gather_outputs(const Block& block, const Activation& inner, const ResidualNorm& next) {
  const size_t branches = std::max<size_t>(block.branch_norms().size(), 1);
  outputs_.begin({.columns = width_, .readers = {next.form.readers.first, true}, .rows_per_token = branches},
                 token_count);
  const Range own = node.slice().of(width_, strip_rows);
  const auto contract = [&](size_t strip) {
    StripOutput out;
    for (size_t branch = 0; branch < branches; ++branch) {
      block.contract_branch(branch, inner, strip, out);
      for (size_t token = 0; token < token_count; ++token) {
        outputs_.write(token * branches + branch, own.begin + strip * strip_rows, out.rows[token],
                       node.kernels.sum_of_squares(out.rows[token]));
      }
    }
  };
  outputs_.fill(own.size() / strip_rows, [&](Range strips) {
    node.pool.for_each(strips.size(), [&](size_t i) { contract(strips.begin + i); });
    return own.begin + strips.end * strip_rows;
  });
}

void WholeResidual::add_output(size_t token, const Block& block, const Addition& addition) {
  float* sum = &sums_[token * max_branches * width_];
  if (const auto norms = block.branch_norms(); norms.empty()) {
    outputs_.read(token, sum);
  } else {
    float* second = sum + width_;
    outputs_.read(2 * token, sum);
    outputs_.read(2 * token + 1, second);
    for (size_t i = 0; i < width_; ++i) sum[i] = sum[i] * norms[0][i] + second[i] * norms[1][i];
    apply_norm(node, {sum, width_});
  }
  float* own = row(token);
  for (size_t i = 0; i < width_; ++i) own[i] += addition.scale * (sum[i] * addition.post_norm[i]);
}

void WholeResidual::add_and_norm(const Block& block, const Activation& inner, const Addition& addition,
                                 const ResidualNorm& norm) {
  const std::optional<uint32_t> layer = addition.ended_layer;
  gather_outputs(block, inner, norm);
  node.profile.lap(layer ? Activity::down : Activity::attention_output);
  outputs_.exchange(upcoming_);
  const bool has_embedding = layer && layer_embeddings_;
  if (has_embedding) {
    node.pool.for_each(token_count, [&](size_t token) { add_output(token, block, addition); });
    layer_embeddings_->add(*layer, rows());
  }
  const std::span<const float> scalar =
      layer ? weights_.vector({Role::layer_scalar, *layer}) : std::span<const float>();
  change_and_norm(norm, [&](size_t token) {
    if (!has_embedding) add_output(token, block, addition);
    if (scalar.empty()) return;
    const float factor = scalar[0];
    for (float& value : std::span(row(token), width_)) value *= factor;
  });
}

}  // namespace

std::unique_ptr<Residual> make_whole_residual(const Node& node, const Weights& weights, Workspace& workspace,
                                              ReadAhead& upcoming) {
  return std::make_unique<WholeResidual>(node, weights, workspace, upcoming);
}

}  // namespace bramble
