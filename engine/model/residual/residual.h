// The residual stream, and the norms between the blocks.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/model/blocks/block.h"
#include "engine/model/residual/embedding_rows.h"

namespace bramble {

// An RMSNorm of the residual, and the form in which its output is gathered.
struct ResidualNorm {
  std::span<const float> weights;  // empty at the end of a stage, since the next one norms for itself
  ActivationForm form;
};

// How a block's output joins the residual.
struct Addition {
  float scale = 1;
  std::span<const float> post_norm;     // empty in a model without
  std::optional<uint32_t> ended_layer;  // if it is that layer's last block
};

// Those that a rank holds.
Range residual_columns(const ModelSpec& spec, const Slice& slice);

// Each addition ends with the norm that follows it.
class Residual {
 public:
  virtual ~Residual() = default;

  // Begins a batch, as its embeddings where the rank has those. Otherwise the caller writes it through `at`.
  virtual void start(size_t tokens, const EmbeddingRows& embeddings);
  // For a batch that has just begun.
  virtual void apply(const ResidualNorm& norm) = 0;
  virtual void add_and_norm(const Block& block, const Activation& inner, const Addition& addition,
                            const ResidualNorm& norm) = 0;
  // Drops the others. `normed` keeps them until the next change.
  void keep_last_tokens(size_t count);
  size_t tokens() const { return token_count; }
  std::span<float> rows() { return {row(0), row(token_count)}; }
  float* at(size_t token, size_t column) { return row(token) + (column - columns.begin); }

  // Has this rank's columns after each change, and awaits its exchange.
  Activation normed;

 protected:
  explicit Residual(const Node& own_node);

  float* row(size_t token) { return values.data() + token * columns.size(); }

  const Node& node;
  const Range columns;
  size_t token_count = 0;
  std::vector<float> values;  // [batch][columns]
};

// A rank holds its slice of the columns, and only their normed form travels.
std::unique_ptr<Residual> make_sliced_residual(const Node& node);
// For a model with post-norms: every rank holds all of it, and the blocks' outputs travel.
std::unique_ptr<Residual> make_whole_residual(const Node& node, const Weights& weights, Workspace& workspace,
                                              ReadAhead& upcoming);

}  // namespace bramble
