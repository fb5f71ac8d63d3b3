// Short measurements of this machine, made on a rank's own weights.
#pragma once

#include <span>

#include "engine/cpu/thread_pool.h"
#include "engine/kernels/kernel_set.h"
#include "engine/model/weights.h"

namespace bramble {

struct ThreadCounts {
  size_t prefill = 1;
  size_t decode = 1;
};

// Times real products on different numbers of threads, for about a tenth of a second. Decoding waits for
// memory, and a Raspberry Pi 5 reads it faster with two cores than with four.
ThreadCounts measure_thread_counts(const Weights& weights, const KernelSet& kernels, ThreadPool& pool);

struct ThreadTrial {
  size_t threads;
  double seconds;
};

// The most threads, unless fewer were faster by more than noise. `trials` starts with the most.
size_t best_thread_count(std::span<const ThreadTrial> trials);

// Bytes per second, at the best number of threads and streams. A slice that fits a cache reads faster.
double measure_read_bandwidth(const Weights& weights, const KernelSet& kernels, ThreadPool& pool);

}  // namespace bramble
