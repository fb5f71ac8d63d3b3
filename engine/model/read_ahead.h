// Uses a wait for other ranks to pull the coming weights into the CPU's cache. Decoding is bound by memory,
// so the next product then wins most of that time back.
#pragma once

#include <span>
#include <vector>

#include "engine/kernels/kernel_set.h"

namespace bramble {

class ReadAhead {
 public:
  ReadAhead(const KernelSet& kernels, size_t max_ranges);

  // Forgets what was added. Ranges are read in the order of adding, until the cache would overflow.
  void clear();
  void add(std::span<const std::byte> range);

  // Reads for a few microseconds. Returns false if nothing was left.
  bool step();

 private:
  const KernelSet& kernels_;
  size_t capacity_;
  size_t room_;
  std::vector<std::span<const std::byte>> ranges_;
  size_t next_ = 0;
};

}  // namespace bramble
