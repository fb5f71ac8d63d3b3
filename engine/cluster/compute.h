// What a process computes with, for as long as it runs.
#pragma once

#include "engine/cpu/thread_pool.h"
#include "engine/kernels/kernel_set.h"

namespace bramble {

struct Compute {
  // With 0 threads there is one per core, and each model measures how many of them to use.
  // A null `kernel_set` means the default one.
  Compute(size_t threads, const KernelSet* kernel_set);

  const KernelSet& kernels;
  ThreadPool pool;
  bool measures_threads;
};

}  // namespace bramble
