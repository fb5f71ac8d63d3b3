// Uses a wait for other ranks to pull the coming weights into the CPU's cache. Decoding is bound by memory,
// so the next products then win most of that time back.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/kernels/kernel_set.h"
#include "engine/model/weights.h"

namespace bramble {

// It relies on the matrices lying in memory in the order of their use.
class ReadAhead {
 public:
  ReadAhead(const KernelSet& kernels, const Weights& weights);

  // For a new forward pass.
  void restart() { reached_ = nullptr; }

  // Plans a wait's reading: the chosen experts' matrices, then from `next` on those that every token needs,
  // until the cache would overflow. What an earlier wait has read is skipped.
  void add_expert(std::span<const std::byte> matrix) { add(matrix, false); }
  void add_from(const std::byte* next);
  // If there turns out to be a wait, it begins with `guess`, which may plan it anew.
  void begin_with(std::function<void()> guess) { guess_ = std::move(guess); }
  void clear();

  // Reads for a few microseconds. Returns false if nothing was left.
  bool step();

 private:
  struct Planned {
    std::span<const std::byte> rest;
    bool is_always_read;
  };

  void add(std::span<const std::byte> range, bool is_always_read);

  const KernelSet& kernels_;
  const std::vector<std::span<const std::byte>>& always_read_;
  const std::byte* reached_ = nullptr;  // within always_read_
  size_t capacity_;
  size_t room_;
  std::vector<Planned> plan_;
  size_t next_ = 0;
  std::function<void()> guess_;
};

}  // namespace bramble
