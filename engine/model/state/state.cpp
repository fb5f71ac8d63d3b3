#include "engine/model/state/state.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "engine/model/state/kv_cache.h"

namespace bramble {

State::State(const ModelConfig& config, std::vector<StateShape> shapes, std::vector<LayerState*> layers,
             size_t checkpoint_positions)
    : config_(config),
      shapes_(std::move(shapes)),
      layers_(std::move(layers)),
      checkpoint_positions_(checkpoint_positions) {}

size_t State::length(size_t sequence) const {
  if (sequence >= max_sequences) throw std::invalid_argument("there is no such sequence");
  return lengths_[sequence];
}

void State::require_room(size_t sequence, size_t new_length, size_t new_checkpoints) const {
  size_t positions = new_length;
  size_t fixed_states = new_checkpoints + (new_length > 0 ? 1 : 0);
  for (size_t other = 0; other < max_sequences; ++other) {
    if (other == sequence || lengths_[other] == 0) continue;
    positions += lengths_[other];
    fixed_states += 1 + checkpoints_[other].size();
  }
  positions +=
      (std::max(fixed_states, reserved_fixed_states) - reserved_fixed_states) * checkpoint_positions_;
  if (new_length > config_.context || positions > config_.context + config_.spare_positions ||
      new_checkpoints > max_checkpoints) {
    throw std::invalid_argument("a sequence does not fit the context or the cache");
  }
}

void State::require_checkpoint_room(size_t sequence) const {
  require_held(sequence, {0, 1});
  require_whole(sequence);
  require_room(sequence, lengths_[sequence], checkpoints_[sequence].size() + 1);
}

void State::require_resumable(size_t sequence, size_t source, size_t most) const {
  require_held(source, {0, most});
  require_held(sequence, {});
  if (sequence != source) require_room(sequence, resumable(source, most), 0);
}

void State::require_savable(size_t sequence, StateRun run) const {
  require_held(sequence, run.positions);
  const size_t end = run.positions.end;
  if (end == 0 || (run.has_fixed_state && resumable(sequence, end) != end)) {
    throw std::invalid_argument("the model's state cannot be saved at that position");
  }
}

void State::require_held(size_t sequence, Range positions) const {
  if (positions.begin > positions.end || positions.end > length(sequence)) {
    throw std::invalid_argument("a sequence lacks the positions that are asked of it");
  }
}

void State::require_whole(size_t sequence) const {
  if (lacks_fixed_state_[sequence]) throw std::invalid_argument("a sequence has been loaded only in part");
}

void State::require_loadable(size_t sequence, StateRun run) const {
  const auto [begin, end] = run.positions;
  if (begin != length(sequence) || end < begin || end == 0) {
    throw std::invalid_argument("saved state does not start where its sequence ends");
  }
  require_room(sequence, end, checkpoints_[sequence].size());
}

size_t State::begin_step(const Step& step) {
  const size_t end = length(step.sequence) + step.tokens;
  require_room(step.sequence, end, checkpoints_[step.sequence].size());
  require_whole(step.sequence);
  size_t& first_cut = first_cuts_[step.sequence];
  for (const StateShape& shape : shapes_) {
    if (shape.recurrent_bytes > 0) first_cut = SIZE_MAX;
    if (shape.window == 0) continue;
    const size_t ring = KvCache::ring_positions(shape.window, config_.batch_size);
    if (end > ring) first_cut = std::max(first_cut, end - ring + shape.window - 1);
  }
  unsettled_ = step;
  return std::exchange(lengths_[step.sequence], end);
}

void State::accept(size_t tokens) {
  if (unsettled_.tokens == 0) return;
  if (!unsettled_.may_accept(tokens)) throw std::invalid_argument("the step cannot be cut to so many tokens");
  const size_t sequence = unsettled_.sequence;
  lengths_[sequence] -= std::exchange(unsettled_.tokens, 0) - tokens;
  for (LayerState* layer : layers_) layer->accept(sequence, lengths_[sequence]);
}

bool State::can_cut(size_t sequence, size_t positions) const {
  if (positions == 0) return true;
  return !lacks_fixed_state_[sequence] &&
         (positions == lengths_[sequence] || positions >= first_cuts_[sequence]);
}

// Of a sequence whose fixed state is a copy, which may lack all that has left its windows.
size_t State::first_cut_of_copy(size_t positions) const {
  size_t first_cut = 0;
  for (const StateShape& shape : shapes_) {
    if (shape.recurrent_bytes > 0) return SIZE_MAX;
    if (shape.window > 0 && positions >= shape.window) first_cut = positions;
  }
  return first_cut;
}

size_t State::resumable(size_t source, size_t most) const {
  if (can_cut(source, most)) return most;
  const auto later = checkpoints_[source].upper_bound(most);
  return later == checkpoints_[source].begin() ? 0 : std::prev(later)->first;
}

size_t State::resume(size_t sequence, size_t source, size_t most) {
  require_resumable(sequence, source, most);
  const size_t positions = resumable(source, most);
  Checkpoints& own = checkpoints_[sequence];
  own.erase(own.upper_bound(sequence == source ? positions : 0), own.end());
  const bool is_cut = can_cut(source, positions);
  const Pages* saved = is_cut ? nullptr : checkpoints_[source].at(positions).data();
  first_cuts_[sequence] = positions == 0 ? 0 : is_cut ? first_cuts_[source] : first_cut_of_copy(positions);
  lacks_fixed_state_[sequence] = false;
  for (LayerState* layer : layers_) {
    layer->resume(sequence, source, positions, saved == nullptr ? saved : saved++);
  }
  return lengths_[sequence] = positions;
}

void State::checkpoint(size_t sequence) {
  require_checkpoint_room(sequence);
  std::vector<Pages> copies(layers_.size());
  std::ranges::transform(layers_, copies.begin(),
                         [&](const LayerState* layer) { return layer->checkpoint(sequence); });
  checkpoints_[sequence][lengths_[sequence]] = std::move(copies);
}

void State::drop_checkpoint(size_t sequence, size_t position) {
  require_held(sequence, {});
  checkpoints_[sequence].erase(position);
}

// A head that two ranks hold comes from the first.
void State::save(size_t sequence, StateRun run, std::span<std::byte> bytes, const Partition& partition,
                 const net::Mesh& mesh) const {
  require_savable(sequence, run);
  const size_t end = run.positions.end;
  const Pages* checkpoint =
      !run.has_fixed_state || can_cut(sequence, end) ? nullptr : checkpoints_[sequence].at(end).data();
  std::vector<std::byte> outgoing;
  size_t own = 0;  // in layers_
  for (const StateShape& shape : shapes_) {
    const size_t size = shape.saved_bytes(run);
    size_t first = 0;
    for (size_t rank = 0; rank < mesh.size() && size > 0; ++rank) {
      const Range heads = shape.heads_of(partition.slices[rank]).within({first, shape.heads});
      first = heads.end;
      if (mesh.rank() != 0 && mesh.rank() != rank) continue;
      if (mesh.rank() != 0) outgoing.resize(heads.size() * size);
      const std::span<std::byte> part =
          mesh.rank() == 0 ? bytes.subspan(heads.begin * size, heads.size() * size) : outgoing;
      for (size_t i = 0; i < heads.size() && rank == mesh.rank(); ++i) {
        layers_[own]->save(sequence, checkpoint != nullptr ? checkpoint + own : nullptr, heads.begin + i,
                           shape.saved_positions(run), part.subspan(i * size, size));
      }
      if (rank != 0) mesh.rank() == 0 ? mesh.receive(rank, part) : mesh.send(0, part);
    }
    if (mesh.rank() == 0) bytes = bytes.subspan(shape.heads * size);
    if (partition.slices[mesh.rank()].has_layer(shape.layer)) ++own;
  }
}

void State::load(size_t sequence, StateRun run, std::span<const std::byte> bytes, const Partition& partition,
                 const net::Mesh& mesh) {
  require_loadable(sequence, run);
  std::vector<std::byte> incoming;
  size_t own = 0;  // in layers_
  for (const StateShape& shape : shapes_) {
    const size_t size = shape.saved_bytes(run);
    const auto part_of = [&](Range heads) { return bytes.subspan(heads.begin * size, heads.size() * size); };
    for (size_t rank = 1; rank < mesh.size() && mesh.rank() == 0; ++rank) {
      mesh.send(rank, part_of(shape.heads_of(partition.slices[rank])));
    }
    const Slice& slice = partition.slices[mesh.rank()];
    const Range heads = shape.heads_of(slice);
    if (mesh.rank() != 0) {
      incoming.resize(heads.size() * size);
      mesh.receive(0, incoming);
    }
    const std::span<const std::byte> part = mesh.rank() == 0 ? part_of(heads) : incoming;
    for (size_t i = 0; i < heads.size() && size > 0; ++i) {
      layers_[own]->load(sequence, heads.begin + i, shape.saved_positions(run), part.subspan(i * size, size));
    }
    if (mesh.rank() == 0) bytes = bytes.subspan(shape.heads * size);
    if (slice.has_layer(shape.layer)) ++own;
  }
  lengths_[sequence] = run.positions.end;
  first_cuts_[sequence] = first_cut_of_copy(run.positions.end);
  lacks_fixed_state_[sequence] = !run.has_fixed_state && std::ranges::any_of(shapes_, &StateShape::is_fixed);
}

}  // namespace bramble
