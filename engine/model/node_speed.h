// How fast a node computes, measured before it has any weights.
#pragma once

#include "engine/cpu/thread_pool.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {

struct NodeSpeed {
  double decode = 0;         // bytes of weights per second, from memory
  double cached_decode = 0;  // the same from the CPU's cache
  double prefill = 0;        // multiply-adds per second with weights
  double attention = 0;      // and with the KV cache
  double cache_bytes = 0;
  // The same on its GPU; 0 without one.
  double gpu_decode = 0;
  double gpu_prefill = 0;
  double gpu_attention = 0;

  NodeSpeed of_gpu() const { return {gpu_decode, gpu_decode, gpu_prefill, gpu_attention}; }
};

// Takes under half a second, and the same time on every node, so that nodes which start together on one
// machine compete as they will later. With `may_use_fewer`, decoding is also tried on half of the pool's
// threads.
NodeSpeed measure_node_speed(WeightType type, const KernelSet& kernels, ThreadPool& pool, bool may_use_fewer);

}  // namespace bramble
