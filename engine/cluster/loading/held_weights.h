// A node's weights outlast a session, so a cluster that regroups with the same plan loads nothing.
#pragma once

#include <atomic>
#include <optional>

#include "engine/cluster/loading/model_id.h"
#include "engine/model/weights.h"

namespace bramble {

class HeldWeights {
 public:
  // Keeps the weights if they are these, and else frees them and reserves memory for the new ones.
  Weights& prepare(const ModelId& model, const ModelConfig& config, const Slice& slice);
  void release();
  // What a broken load leaves is of no use, and would look like memory that is not available.
  void release_unless_complete() {
    if (!is_complete_) release();
  }

  bool is_complete() const { return is_complete_; }
  void mark_complete();

  // Resident bytes, once complete. Any thread may ask.
  uint64_t bytes() const { return bytes_; }

 private:
  ModelId model_;
  std::vector<size_t> layout_;
  std::optional<Weights> weights_;
  bool is_complete_ = false;
  std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace bramble
