// A node's weights outlast a session, so a cluster that regroups with the same plan, or returns to a model
// that it ran before, loads nothing. Each of a root's models has a slot here, which is its number in the
// root's list.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>

#include "engine/cluster/loading/model_id.h"
#include "engine/model/weights.h"

namespace bramble {

class HeldWeights {
 public:
  // The device is for slices that use a GPU, and must outlive it.
  explicit HeldWeights(gpu::Device* device = nullptr) : device_(device) {}

  // Makes these the current weights. Unless it has them, it frees what the slot had and reserves memory for
  // them. Other models keep at most `idle_room` bytes, and a GPU holds one model at a time.
  Weights& prepare(size_t slot, const ModelId& model, const ModelConfig& config, const Slice& slice,
                   uint64_t idle_room);
  // These two are about the current ones.
  bool is_complete() const { return current_ && current_->bytes > 0; }
  void mark_complete();

  // For a model that runs on this node alone. It is idle like any other, and dropping it must free it.
  // It also needs room for `unused` bytes that it may touch later.
  void keep_guest(size_t slot, std::shared_ptr<void> guest, uint64_t bytes, uint64_t unused = 0);
  // Null if it has given way. This counts as a use.
  std::shared_ptr<void> guest(size_t slot);
  bool holds(size_t slot) const;

  // Keeps the idle models that fit in so many bytes, the latest used first, and frees the others.
  void trim(uint64_t idle_room);
  void release_idle(size_t slot);
  // Returns false if none is idle.
  bool release_oldest();
  void release();
  // What a broken load or a lost GPU leaves is of no use, and would look like memory that is not available.
  void release_unusable();

  // Resident bytes of all that are complete. Any thread may ask.
  uint64_t bytes() const { return bytes_; }
  uint64_t gpu_bytes() const { return gpu_bytes_; }

 private:
  struct Entry {
    size_t slot = 0;
    ModelId model;
    std::vector<size_t> layout;
    std::unique_ptr<Weights> weights;
    std::shared_ptr<void> guest;  // in place of model, layout and weights
    uint64_t bytes = 0;           // once complete
    uint64_t unused = 0;
    uint64_t gpu_bytes = 0;  // once complete
  };

  void count_bytes();

  gpu::Device* device_;
  std::optional<Entry> current_;
  std::list<Entry> idle_;  // the latest used first
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> gpu_bytes_ = 0;
};

}  // namespace bramble
