// One layer's keys and values, for one rank's KV heads. Memory becomes resident as positions are used.
// With a sliding window it is a ring, whose size does not depend on the context.
#pragma once

#include <array>
#include <vector>

#include "engine/cpu/pages.h"
#include "engine/model/evaluator.h"
#include "engine/model/state/kv_format.h"
#include "engine/model/state/layer_state.h"

namespace bramble {

// Heads are numbered as in the whole model.
class KvCache final : public LayerState {
 public:
  KvCache(const AttentionSpec& spec, const Slice& slice, size_t context, size_t batch_size);

  static size_t ring_positions(size_t window, size_t batch_size);

  size_t capacity() const { return capacity_; }
  size_t sequence_bytes() const { return own_.size() * capacity_ * format_.position_bytes(); }
  // The parts of a sequence's memory that hold these positions, and perhaps some beside them.
  std::vector<Range> bytes_of(Range positions) const;

  // Prepares a sequence for positions below `end`, and returns its memory. The next two need that done.
  std::byte* open(size_t sequence, size_t end);
  KvHead head(size_t sequence, size_t head) const { return head_in(sequences_[sequence], head); }
  void store(size_t sequence, size_t head, size_t position, const float* key, const float* value);

  void resume(size_t sequence, size_t source, size_t positions, const Pages* checkpoint) override;
  Pages checkpoint(size_t sequence) const override {
    return window_ > 0 ? sequences_[sequence].copy() : Pages();
  }
  void accept(size_t /*sequence*/, size_t /*length*/) override {}

  // Saved as an entry of its KvFormat for each position.
  void save(size_t sequence, const Pages* checkpoint, size_t head, Range positions,
            std::span<std::byte> out) const override;
  void load(size_t sequence, size_t head, Range positions, std::span<const std::byte> saved) override;

 private:
  KvHead head_in(const Pages& memory, size_t head) const;
  template <class Visit>
  void for_each_run(const Visit& visit) const;
  void cut(size_t sequence, size_t source, size_t positions);

  Range own_;
  KvFormat format_;
  size_t window_;
  size_t capacity_;  // positions
  std::array<Pages, max_sequences> sequences_;
  std::array<size_t, max_sequences> touched_{};  // positions that may be resident
};

}  // namespace bramble
