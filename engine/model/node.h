#pragma once

#include "engine/cpu/thread_pool.h"
#include "engine/kernels/kernel_set.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"
#include "engine/model/profile.h"
#include "net/mesh.h"

namespace bramble {

// What every part of one rank's forward pass works with. All of it outlives them.
struct Node {
  const ModelConfig& config;
  const Partition& partition;
  const KernelSet& kernels;
  ThreadPool& pool;
  net::Mesh& mesh;
  Profile& profile;

  const ModelSpec& spec() const { return config.spec; }
  const Slice& slice() const { return partition.slices[mesh.rank()]; }
  // The ranks of its stage.
  std::span<const size_t> group() const { return partition.group_of(mesh.rank()); }
};

}  // namespace bramble
