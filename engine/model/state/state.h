// What a rank remembers of several sequences of tokens, over all layers. Every rank carries out the same
// calls.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "engine/model/config.h"
#include "engine/model/evaluator.h"
#include "engine/model/state/layer_state.h"
#include "engine/model/state/state_shape.h"
#include "engine/model/step.h"
#include "net/mesh.h"

namespace bramble {

// The arguments come from the root. A call that makes no sense, or would take more memory than was planned,
// throws std::invalid_argument and changes nothing.
class State {
 public:
  // `config` and the layers must outlive it. `layers` has those of `shapes` that this rank's stage holds. See
  // CacheRoom for `checkpoint_positions`.
  State(const ModelConfig& config, std::vector<StateShape> shapes, std::vector<LayerState*> layers,
        size_t checkpoint_positions);

  size_t length(size_t sequence) const;

  // Adds a step's tokens to a sequence, and returns the position of the first.
  size_t begin_step(const Step& step);
  // Settles the latest step, if that has not been done: its first `tokens` stay. It must precede any other
  // change.
  void accept(size_t tokens);
  // See Evaluator for these three.
  size_t resume(size_t sequence, size_t source, size_t most);
  void checkpoint(size_t sequence);
  void drop_checkpoint(size_t sequence, size_t position);

  // See Evaluator for these two. They are collectives, and throw net::LinkError too. Only the root has
  // `bytes`.
  void save(size_t sequence, StateRun run, std::span<std::byte> bytes, const Partition& partition,
            const net::Mesh& mesh) const;
  void load(size_t sequence, StateRun run, std::span<const std::byte> bytes, const Partition& partition,
            const net::Mesh& mesh);

  // So that a root can refuse a call before its workers hear of it.
  void require_resumable(size_t sequence, size_t source, size_t most) const;
  void require_checkpoint_room(size_t sequence) const;
  void require_savable(size_t sequence, StateRun run) const;
  void require_loadable(size_t sequence, StateRun run) const;

 private:
  using Checkpoints = std::map<size_t, std::vector<Pages>>;  // by position, [layer]

  bool can_cut(size_t sequence, size_t positions) const;
  size_t resumable(size_t source, size_t most) const;
  void require_room(size_t sequence, size_t new_length, size_t new_checkpoints) const;
  void require_held(size_t sequence, Range positions) const;
  void require_whole(size_t sequence) const;
  size_t first_cut_of_copy(size_t positions) const;

  const ModelConfig& config_;
  std::vector<StateShape> shapes_;
  std::vector<LayerState*> layers_;
  size_t checkpoint_positions_;
  std::array<size_t, max_sequences> lengths_{};
  // What lies past a sequence's end is masked, so only fixed states keep it from being cut anywhere.
  std::array<size_t, max_sequences> first_cuts_{};
  std::array<bool, max_sequences> lacks_fixed_state_{};  // in the middle of loading
  std::array<Checkpoints, max_sequences> checkpoints_;
  Step unsettled_;  // the latest, until accept
};

}  // namespace bramble
