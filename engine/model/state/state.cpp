#include "engine/model/state/state.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace bramble {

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

void State::require_step_room(const Step& step) const {
  const size_t new_length = length(step.sequence) + step.tokens;
  require_room(step.sequence, new_length, checkpoints_[step.sequence].size());
}

void State::require_checkpoint_room(size_t sequence) const {
  require_held(sequence, {0, 1});
  require_room(sequence, lengths_[sequence], checkpoints_[sequence].size() + 1);
}

void State::require_resumable(size_t sequence, size_t source, size_t most) const {
  require_held(source, {0, most});
  require_held(sequence, {});
  if (sequence != source) require_room(sequence, resumable(source, most), 0);
}

void State::require_savable(size_t sequence, Range positions) const {
  require_held(sequence, positions);
  if (positions.size() == 0 || !can_cut(sequence, positions.end)) {
    throw std::invalid_argument("the model's state cannot be saved up to that position");
  }
}

void State::require_held(size_t sequence, Range positions) const {
  if (positions.begin > positions.end || positions.end > length(sequence)) {
    throw std::invalid_argument("a sequence lacks the positions that are asked of it");
  }
}

void State::require_next(size_t sequence, Range positions) const {
  if (positions.begin != length(sequence) || positions.end <= positions.begin) {
    throw std::invalid_argument("saved state does not start where its sequence ends");
  }
  require_room(sequence, positions.end, checkpoints_[sequence].size());
}

void State::require_loadable(size_t sequence, const SavedState& saved) const {
  require_next(sequence, saved.positions);
  const auto fits = [&](const LayerState* layer, const auto& heads) {
    const auto is_whole = [&](const auto& head) {
      return head.size() == layer->saved_bytes(saved.positions);
    };
    return heads.size() == layer->heads_of(Slice()).size() && std::ranges::all_of(heads, is_whole);
  };
  if (!std::ranges::equal(layers_, saved.heads, fits)) {
    throw std::invalid_argument("saved state is of a model with other layers or heads");
  }
}

size_t State::begin_step(const Step& step) {
  require_step_room(step);
  unsettled_ = step;
  return std::exchange(lengths_[step.sequence], lengths_[step.sequence] + step.tokens);
}

void State::accept(size_t tokens) {
  if (unsettled_.tokens == 0) return;
  if (!unsettled_.may_accept(tokens)) throw std::invalid_argument("the step cannot be cut to so many tokens");
  const size_t sequence = unsettled_.sequence;
  lengths_[sequence] -= std::exchange(unsettled_.tokens, 0) - tokens;
  for (LayerState* layer : layers_) layer->accept(sequence, lengths_[sequence]);
}

bool State::can_cut(size_t sequence, size_t positions) const {
  return positions == 0 || positions == lengths_[sequence] ||
         std::ranges::all_of(layers_,
                             [&](const LayerState* layer) { return layer->can_cut(sequence, positions); });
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
  const Pages* saved = can_cut(source, positions) ? nullptr : checkpoints_[source].at(positions).data();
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

SavedState State::save(size_t sequence, Range positions, const Plan& plan, const net::Mesh& mesh) const {
  require_savable(sequence, positions);
  SavedState saved{positions};
  for (const LayerState* layer : layers_) {
    std::vector<std::byte> bytes(layer->saved_bytes(positions));
    std::vector<std::vector<std::byte>> heads(layer->heads_of(Slice()).size());
    for (size_t rank = 0; rank < plan.size(); ++rank) {
      if (mesh.rank() != 0 && mesh.rank() != rank) continue;
      const Range held = layer->heads_of(plan[rank]);
      for (size_t head = held.begin; head < held.end; ++head) {
        rank == mesh.rank() ? layer->save(sequence, head, positions, bytes) : mesh.receive(rank, bytes);
        if (mesh.rank() == 0) {
          heads[head] = bytes;
        } else {
          mesh.send(0, bytes);
        }
      }
    }
    if (mesh.rank() == 0) saved.heads.push_back(std::move(heads));
  }
  return saved;
}

void State::load(size_t sequence, const SavedState& saved, const Plan& plan, const net::Mesh& mesh) {
  mesh.rank() == 0 ? require_loadable(sequence, saved) : require_next(sequence, saved.positions);
  for (size_t index = 0; index < layers_.size(); ++index) {
    LayerState& layer = *layers_[index];
    std::vector<std::byte> bytes(layer.saved_bytes(saved.positions));
    for (size_t rank = 0; rank < plan.size(); ++rank) {
      if (mesh.rank() != 0 && mesh.rank() != rank) continue;
      const Range held = layer.heads_of(plan[rank]);
      for (size_t head = held.begin; head < held.end; ++head) {
        if (mesh.rank() == 0) {
          bytes = saved.heads[index][head];
        } else {
          mesh.receive(0, bytes);
        }
        rank == mesh.rank() ? layer.load(sequence, head, saved.positions, bytes) : mesh.send(rank, bytes);
      }
    }
  }
  lengths_[sequence] = saved.positions.end;
}

}  // namespace bramble
