// A model laid out over some nodes, and what a user should know about it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/cluster/node_facts.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"
#include "net/mesh.h"

namespace bramble {

enum class SplitMode { automatic, rows, layers };

struct DeploymentOptions {
  size_t context = 0;          // 0: the largest sensible one that fits
  size_t batch_size = 0;       // 0: one that suits the model; at most max_batch_size
  std::vector<double> shares;  // the root's, then one for each listed worker; empty: by measured speed
  SplitMode split = SplitMode::automatic;
  std::vector<uint32_t> stages;  // as in Plan, in place of `split`; for a group whose nodes are all there
  // Its link takes the place of the measured ones, and all ranks must share a machine.
  net::Emulation emulation;
  std::filesystem::path cache_dir;  // to remember the shares in; may be empty
  // Per node, for the idle sequences. None: enough for a whole context.
  std::optional<uint64_t> prefix_cache_bytes;
  uint64_t draft_bytes = 0;      // of the root's available memory, to leave for a draft model
  size_t slot = 0;               // see HeldWeights
  bool uses_draft_head = false;  // if the model has one
  KvType kv_type = KvType::f16;
  bool is_quiet = false;  // logs no progress
};

// Of DeploymentOptions::shares, those of the nodes that are there.
struct GivenShares {
  std::vector<double> shares;  // in rank order
  bool is_complete = true;
};

struct Placement {
  ModelConfig config;            // with its context chosen
  std::vector<NodeFacts> nodes;  // in rank order
  Plan plan;
  size_t idle_positions = 0;         // see CacheRoom
  std::vector<uint64_t> idle_rooms;  // by rank: the bytes that it may keep of other models
  uint64_t copy_bytes = 0;           // see CacheRoom
  size_t context_by_rows = 0;        // if both the context and another split were chosen

  Partition partition() const { return {config.spec, plan}; }
};

// A context of 0 stays to be chosen, and a batch size of 0 becomes one that suits the model.
ModelConfig configure(const ModelDescription& model, const DeploymentOptions& options);

// Whether the nodes' speeds are worth measuring for place.
bool is_shared_by_speed(const ModelConfig& config, const DeploymentOptions& options, size_t nodes);

// Chooses the plan and the context, which is no less than `preferred_context` if that fits. Nodes with speeds
// get their shares by those, unless shares are given. Throws DoesNotFit.
Placement place(const ModelConfig& config, std::vector<NodeFacts> nodes, const DeploymentOptions& options,
                const GivenShares& given, size_t preferred_context);

// What will make it slower than it could be, each with its remedy.
std::vector<std::string> warnings_for(const Placement& placement);

}  // namespace bramble
