// Tokens in, logits out: all that text generation knows of a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "engine/formats/vocabulary.h"
#include "engine/model/plan.h"

namespace bramble {

// The model must be brought up again, as when a worker is lost. The message names the node.
class ModelUnavailable : public std::runtime_error {
 public:
  explicit ModelUnavailable(const std::string& message, bool blames_a_worker = false)
      : std::runtime_error(message), is_worker_at_fault(blames_a_worker) {}

  // A worker that keeps failing is left out, so such losses come to an end by themselves.
  bool is_worker_at_fault;
};

constexpr size_t max_best_logits = 1024;
constexpr size_t max_sequences = 32;
constexpr size_t max_checkpoints = 8;   // of a sequence
constexpr size_t max_step_tokens = 16;  // of a step that checks a draft
// A sequence takes memory by whole pages: this many positions, with a Pi 5's pages of 16 KiB.
constexpr size_t page_positions = 256;

// What the sequences of tokens may hold, in positions. One of them is selected, and the others are idle.
struct CacheRoom {
  size_t in_all = 0;  // at least the context
  size_t idle = 0;
  // Recurrent layers and sliding windows have a fixed state, which cannot be cut. Each sequence has one, each
  // of its checkpoints a copy, and each of those counts as so many positions. 0 if the model has none.
  size_t checkpoint = 0;
  // The root may keep a copy of saved state in so many bytes, and in so many more for each free position.
  uint64_t copy_bytes = 0;
  uint64_t copy_bytes_per_position = 0;
  bool is_on_workers = false;  // in part, so that the loss of one takes it away

  bool has_fixed_state() const { return checkpoint > 0; }
};

// What is saved of a sequence at once: the keys and values of some positions, in the layers that keep them
// all.
struct StateRun {
  Range positions;
  bool has_fixed_state = false;  // as it is after those positions
};

// Fixed states that do not count against CacheRoom: the selected sequence's, and one checkpoint.
constexpr size_t reserved_fixed_states = 2;

class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual size_t vocab_size() const = 0;
  virtual size_t context() const = 0;     // most positions of a sequence; a recovery may change it
  virtual size_t batch_size() const = 0;  // most tokens in one call of evaluate

  virtual CacheRoom cache_room() const = 0;

  // Leaves `sequence` with a start of `source`, which may be itself, and frees the rest of its memory.
  // Returns the length of that start: `most`, or if the state cannot be cut there, that of the last
  // checkpoint before. Only `source` keeps checkpoints. This and the next two throw ModelUnavailable.
  virtual size_t resume(size_t sequence, size_t source, size_t most) = 0;
  // Lets a sequence be resumed at its present length, however it grows.
  virtual void checkpoint(size_t sequence) = 0;
  virtual void drop_checkpoint(size_t sequence, size_t position) = 0;
  // Chooses the sequence that evaluate adds to. At first that is number 0.
  virtual void select(size_t sequence) = 0;
  // Keeps only the first `tokens` of the latest call of evaluate, as when a draft was wrong. Unlike resume,
  // this is exact for any state, but no other change may have come between. Without it, all are kept.
  // That call must have asked for the logits of all its tokens, at most max_step_tokens, and one must stay.
  virtual void accept(size_t tokens) = 0;

  // Saved state does not depend on the plan. What was saved under one id, any evaluator with that id can
  // load, and go on with the same bits.
  virtual std::string state_id() const = 0;
  virtual size_t saved_bytes(StateRun run) const = 0;
  // These two throw ModelUnavailable. A fixed state can be saved where the sequence can be resumed.
  virtual void save(size_t sequence, StateRun run, std::span<std::byte> bytes) = 0;
  // Adds a run to the end of a sequence. If the model has a fixed state, the last run must have that.
  virtual void load(size_t sequence, StateRun run, std::span<const std::byte> bytes) = 0;

  // Adds `tokens` to the end of the selected sequence. If no logits are wanted, it may return before the work
  // is done, so that several batches are in flight. Returns [logit_rows][vocab_size] for the last
  // `logit_rows` tokens, valid until the next call. The logits may hold NaN if the weights do. Throws
  // ModelUnavailable.
  //
  // A caller that needs only the `best_logits` largest of a row, at most max_best_logits, saves their
  // transfer: the others may then read as the lowest float. 0 asks for all.
  virtual std::span<const float> evaluate(std::span<const Token> tokens, size_t logit_rows,
                                          size_t best_logits) = 0;
};

}  // namespace bramble
