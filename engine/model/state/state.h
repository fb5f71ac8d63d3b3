// What a rank remembers of several sequences of tokens, over all layers. Every rank carries out the same
// calls.
#pragma once

#include <array>
#include <vector>

#include "engine/model/config.h"
#include "engine/model/evaluator.h"
#include "engine/model/state/layer_state.h"
#include "engine/model/state/saved_state.h"
#include "net/mesh.h"

namespace bramble {

// The arguments come from the root. A call that makes no sense, or would take more memory than was planned,
// throws std::invalid_argument and changes nothing.
class State {
 public:
  // `config` and the layers must outlive it.
  State(const ModelConfig& config, std::vector<LayerState*> layers)
      : config_(config), layers_(std::move(layers)) {}

  size_t length(size_t sequence) const;

  // Adds a step's tokens to a sequence, and returns the position of the first.
  size_t begin_step(size_t sequence, size_t tokens);
  // Settles the latest step, if that has not been done: its first `tokens` stay. It must precede any other
  // change.
  void accept(size_t tokens);
  // See Evaluator::resume.
  size_t resume(size_t sequence, size_t source, size_t most);

  // These two are collectives, and throw net::LinkError too. Only the root's SavedState has the heads.
  SavedState save(size_t sequence, Range positions, const Plan& plan, const net::Mesh& mesh) const;
  // Adds a run to the end of a sequence.
  void load(size_t sequence, const SavedState& saved, const Plan& plan, const net::Mesh& mesh);

  // So that a root can refuse a call before its workers hear of it.
  void require_room(size_t sequence, size_t new_length) const;
  void require_held(size_t sequence, Range positions) const;
  void require_loadable(size_t sequence, const SavedState& saved) const;

 private:
  void require_next(size_t sequence, Range positions) const;

  const ModelConfig& config_;
  std::vector<LayerState*> layers_;
  std::array<size_t, max_sequences> lengths_{};
  size_t stepped_ = 0;    // the latest step's sequence
  size_t unsettled_ = 0;  // its tokens, until accept
};

}  // namespace bramble
