// Decides before loading whether a model fits, with which shares, and how much context does.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "engine/cluster/node_facts.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

// Worth a slower plan, where memory is short.
constexpr size_t useful_context = 4096;

class DoesNotFit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Of one rank, in bytes.
struct MemoryNeed {
  uint64_t weights = 0;
  uint64_t working = 0;  // with the fixed states that are reserved; see CacheRoom
  uint64_t per_position = 0;

  uint64_t with_context(size_t context) const { return weights + working + per_position * context; }
  void operator+=(const MemoryNeed& other) {
    *this = {weights + other.weights, working + other.working, per_position + other.per_position};
  }
};

MemoryNeed memory_need(const ModelConfig& config, const Slice& slice);

// Here and below, `nodes` is in rank order, and a context of 0 in `config` is still to be chosen.

// Moves work off machines that lack the memory for it, and says how much of it runs on GPUs. Where that
// cannot help, the result does not fit.
Plan within_memory(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& wanted,
                   size_t preferred_context = 0);

// Whether all the machines together have the memory for the weights.
bool could_hold(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan);

// Returns config.context if set, else the largest sensible context that fits, and no less than `preferred` if
// that fits at all. Throws DoesNotFit with the amounts and the remedies.
size_t fit_context(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan,
                   size_t preferred = 0);

// These three need a context that fits.

// Positions of the idle sequences: as many as `bytes` hold on any node, else a whole context and its
// checkpoints.
size_t idle_positions(const ModelConfig& config, const Plan& plan, std::optional<uint64_t> bytes);
// Positions beyond the context that every machine can spare the memory for.
size_t spare_positions(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan);
// By rank, the bytes that it may keep of other models once the context and the spare positions are full.
std::vector<uint64_t> idle_rooms(const ModelConfig& config, std::span<const NodeFacts> nodes,
                                 const Plan& plan);

}  // namespace bramble
