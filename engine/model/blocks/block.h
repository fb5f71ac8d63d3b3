// A block is half a layer: attention, an MLP, a mixture of experts. It widens its input to an inner vector,
// which the ranks gather, and then multiplies that by its last matrix.
#pragma once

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
};

// What all layers use in turn.
struct Workspace {
  std::vector<Rope> ropes;     // as in ModelSpec, placed at the batch
  std::vector<float> scratch;  // [batch][the largest BlockCost::scratch_columns]
};

// What a block is made from. All of it outlives the block.
struct BlockParts {
  const Node& node;
  const Weights& weights;
  Workspace& workspace;
  uint32_t layer;

  const Matrix& matrix(Role role, uint32_t expert = 0) const { return weights.matrix({role, layer, expert}); }
  std::span<const float> vector(Role role) const { return weights.vector({role, layer}); }
  const Readers& readers(Exchange exchange) const { return weights.readers(layer, exchange); }
};

// What planning must know of a block on one rank, besides its tensors. All is per token.
struct BlockCost {
  size_t inner_columns = 0;
  size_t own_inner_columns = 0;  // that this rank computes and sends
  size_t scratch_columns = 0;
  size_t state_bytes = 0;            // that it keeps
  size_t products_per_position = 0;  // multiply-adds for each earlier token
};

class Block {
 public:
  explicit Block(const ActivationForm& form) : inner_form(form) {}
  virtual ~Block() = default;

  // Writes this rank's columns of `inner`. That may have rows for only the batch's last tokens, or for none.
  virtual void expand(const Batch& batch, const Activation& input, Activation& inner) = 0;
  // One strip of this rank's rows of the output, for each token of `inner`. Thread-safe.
  virtual void contract(const Activation& inner, size_t strip, StripOutput& out) const = 0;

  // After expand: the matrices that contract will read, if they depend on the tokens.
  virtual void list_chosen_matrices(ReadAhead& /*upcoming*/) const {}
  // Null if it remembers nothing of earlier tokens.
  virtual LayerState* state() { return nullptr; }

  const ActivationForm inner_form;
};

}  // namespace bramble
