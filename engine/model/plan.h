// Who computes what. A model is divided into stages by layers, and each matrix of a stage by its output rows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/kernels/multiples.h"
#include "engine/spec/tensor_table.h"

namespace bramble {

struct Range {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  bool contains(size_t index) const { return index >= begin && index < end; }
  Range times(size_t unit) const { return {begin * unit, end * unit}; }
  Range plus(size_t offset) const { return {begin + offset, end + offset}; }
  Range within(Range other) const {
    return {std::clamp(begin, other.begin, other.end), std::clamp(end, other.begin, other.end)};
  }
  bool operator==(const Range&) const = default;
};

// A rank's layers, and its rows of anything that their ranks divide. Those may be empty when there are many.
class Slice {
 public:
  // Everything.
  Slice() = default;
  // The part from `part.begin / whole` to `part.end / whole`.
  Slice(Range part, size_t whole, Range layers = {0, max_layers}, bool is_last = true, Range gpu_layers = {})
      : part_(part), whole_(whole), layers_(layers), is_last_(is_last), gpu_layers_(gpu_layers) {}

  Range layers_of(const ModelSpec& spec) const { return layers_.within({0, spec.layers.size()}); }
  bool has_layer(size_t layer) const { return layers_.contains(layer); }
  // Whether it is of the last stage, which also has the head.
  bool is_last() const { return is_last_; }
  double part_of_stage() const { return static_cast<double>(part_.size()) / static_cast<double>(whole_); }

  // It starts at a multiple of `unit`.
  Range of(size_t total, size_t unit) const;
  // Of `count` things that each serve `serves` divided ones, such as KV heads: those that serve this rank's.
  Range serving(size_t count, size_t serves) const;
  Range rows_of(const TensorSpec& tensor) const;

  // The last of its layers, whose feed-forward blocks run on its GPU. So does the head, if it has that.
  Range gpu_layers() const { return gpu_layers_; }
  bool uses_gpu() const { return gpu_layers_.size() > 0; }
  // Of those layers' mixers, only attention does, and only if its keys and values are there.
  bool has_mixer_on_gpu(const ModelSpec& spec, size_t layer) const;
  // For a matrix.
  bool is_on_gpu(const ModelSpec& spec, const TensorSpec& tensor) const;

 private:
  Range part_{0, 1};
  size_t whole_ = 1;
  Range layers_{0, max_layers};
  bool is_last_ = true;
  Range gpu_layers_;
};

// Each rank's relative part of the work. Whole numbers, so that every rank makes the same partition.
using Shares = std::vector<uint32_t>;

// A stage gets layers by the sum of its ranks' shares, and each of those its rows by its own share.
struct Plan {
  Shares shares;                     // at least one is above zero
  std::vector<uint32_t> stages;      // by rank, and run in the order of their numbers; empty: all are one
  std::vector<uint32_t> gpu_layers;  // by rank, and only for one that is alone in its stage; empty: none

  bool operator==(const Plan&) const = default;
};

struct Stage {
  Range layers;
  std::vector<size_t> ranks;
};

// What a plan comes to for one model. A rank without a share, or whose stage gets no layer, is idle.
struct Partition {
  Partition(const ModelSpec& spec, const Plan& plan);

  // None if it is idle.
  std::optional<size_t> stage_of(size_t rank) const;
  // Those of its stage, itself included.
  std::span<const size_t> group_of(size_t rank) const;
  // Those of its stage, without a draft head's.
  Range layers_of(size_t rank) const;
  // Its part of all the layers' work, from 0 to 1.
  double share_of(size_t rank) const;

  std::vector<Stage> stages;
  std::vector<Slice> slices;  // by rank
  size_t main_layers;
};

}  // namespace bramble
