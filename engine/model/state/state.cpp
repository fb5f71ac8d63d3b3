#include "engine/model/state/state.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace bramble {

size_t State::length(size_t sequence) const {
  if (sequence >= max_sequences) throw std::invalid_argument("there is no such sequence");
  return lengths_[sequence];
}

void State::require_room(size_t sequence, size_t new_length) const {
  const size_t others = std::accumulate(lengths_.begin(), lengths_.end(), size_t{0}) - length(sequence);
  if (new_length > config_.context || others + new_length > config_.context + config_.spare_positions) {
    throw std::invalid_argument("a sequence does not fit the context or the cache");
  }
}

void State::require_held(size_t sequence, Range positions) const {
  if (positions.begin > positions.end || positions.end > length(sequence)) {
    throw std::invalid_argument("a sequence lacks the positions that are asked of it");
  }
}

void State::require_next(size_t sequence, Range positions) const {
  if (positions.begin != length(sequence) || positions.end < positions.begin) {
    throw std::invalid_argument("saved state does not start where its sequence ends");
  }
  require_room(sequence, positions.end);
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

size_t State::begin_step(size_t sequence, size_t tokens) {
  require_room(sequence, length(sequence) + tokens);
  stepped_ = sequence;
  unsettled_ = tokens;
  return std::exchange(lengths_[sequence], lengths_[sequence] + tokens);
}

void State::accept(size_t tokens) {
  if (unsettled_ == 0) return;
  if (tokens > unsettled_) throw std::invalid_argument("more tokens are accepted than the step had");
  lengths_[stepped_] -= std::exchange(unsettled_, 0) - tokens;
  for (LayerState* layer : layers_) layer->accept(stepped_, lengths_[stepped_]);
}

size_t State::resume(size_t sequence, size_t source, size_t most) {
  require_held(source, {0, most});
  require_room(sequence, most);
  // Where one layer falls back to, another may have to fall back further.
  size_t positions = most;
  for (size_t tried = most + 1; positions < tried;) {
    tried = positions;
    for (const LayerState* layer : layers_) positions = layer->resumable(source, positions);
  }
  for (LayerState* layer : layers_) layer->resume(sequence, source, positions);
  return lengths_[sequence] = positions;
}

SavedState State::save(size_t sequence, Range positions, const Plan& plan, const net::Mesh& mesh) const {
  require_held(sequence, positions);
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
