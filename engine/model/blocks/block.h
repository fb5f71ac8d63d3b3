// A block is half a layer: attention, an MLP, a mixture of experts. It widens its input to an inner vector,
// which the ranks gather, and then multiplies that by its last matrix.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/model/activation.h"
#include "engine/model/blocks/rope.h"
#include "engine/model/state/layer_state.h"

namespace bramble {

// The tokens of one step.
struct Batch {
  size_t sequence = 0;
  size_t position = 0;  // of the first
  size_t tokens = 0;
  bool is_tentative = false;  // its end may be undone
};

class KvCache;

// What all layers use in turn.
struct Workspace {
  std::vector<Rope> ropes;               // as in ModelSpec, placed at the batch
  std::vector<float> scratch;            // [batch][the largest BlockCost::scratch_columns]
  std::map<size_t, KvCache*> kv_caches;  // by layer, for those that share them
  Pages tentative_state;                 // a copy of one recurrent layer's
  // For a block with norms of its own: the whole residual, [tokens][width], and its normed forms.
  const float* residual = nullptr;
  std::unique_ptr<Activation> router_input, experts_input;
  const Activation* layer_embeddings = nullptr;  // of the stage's layers, in a model that has them
};

// What a block is made from. All of it outlives the block.
struct BlockParts {
  const Node& node;
  const Weights& weights;
  Workspace& workspace;
  uint32_t layer;

  const Matrix& matrix(Role role, uint32_t expert = 0) const { return weights.matrix({role, layer, expert}); }
  std::span<const float> vector(Role role, uint32_t expert = 0) const {
    return weights.vector({role, layer, expert});
  }
  const Readers& readers(Exchange exchange) const { return weights.readers(layer, exchange); }
};

// What planning must know of a block on one rank, besides its tensors. All but the last two are per token.
struct BlockCost {
  size_t inner_columns = 0;
  size_t own_inner_columns = 0;  // that this rank computes and sends
  size_t scratch_columns = 0;
  size_t state_bytes = 0;            // that it keeps
  size_t products_per_position = 0;  // multiply-adds for each earlier token
  size_t state_products = 0;         // multiply-adds with a state whose size is fixed
  size_t fixed_state_bytes = 0;      // for each sequence and checkpoint, whatever its length
  size_t undo_bytes = 0;             // to undo the end of a tentative step
};

class Block {
 public:
  explicit Block(const ActivationForm& form) : inner_form(form) {}
  virtual ~Block() = default;

  // Writes this rank's columns of `inner`. That may have rows for only the batch's last tokens, or for none.
  virtual void expand(const Batch& batch, const Activation& input, Activation& inner) = 0;
  // One strip of this rank's rows of the output, for each token of `inner`. Thread-safe.
  virtual void contract(const Activation& inner, size_t strip, StripOutput& out) const = 0;

  // With post-norms, the output may be the sum of two branches that are normed apart. These are those norms.
  virtual std::span<const std::span<const float>> branch_norms() const { return {}; }
  virtual void contract_branch(size_t /*branch*/, const Activation& inner, size_t strip,
                               StripOutput& out) const {
    contract(inner, strip, out);
  }

  // The matrices that expand is likely to read, if they depend on the tokens. It is called during the
  // exchange, when `input` still has the previous block's values in the other ranks' columns.
  virtual void list_likely_matrices(const Activation& /*input*/, ReadAhead& /*upcoming*/) {}
  // After expand: the matrices that contract will read, if they depend on the tokens.
  virtual void list_chosen_matrices(ReadAhead& /*upcoming*/) const {}
  // Null if it remembers nothing of earlier tokens.
  virtual LayerState* state() { return nullptr; }

  const ActivationForm inner_form;
};

}  // namespace bramble
