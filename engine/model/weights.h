// One rank's slice of the weights, in the kernels' layout.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/cpu/pages.h"
#include "engine/model/config.h"
#include "engine/model/gpu/gpu_weights.h"
#include "engine/model/plan.h"

namespace bramble {

struct Matrix {
  WeightType type = WeightType::f32;
  Range rows;  // of the whole matrix
  size_t columns = 0;
  size_t strip_bytes = 0;
  std::byte* data = nullptr;  // null if it lies on a GPU
  WeightType file_type = WeightType::f32;

  size_t strips() const;
  std::byte* strip(size_t index) const { return data + index * strip_bytes; }
  std::span<const std::byte> memory() const { return {data, strip(strips())}; }
};

// The matrices that are multiplied with what one exchange gathers.
struct Readers {
  const std::byte* first = nullptr;  // where the first of them lies
  bool any_float = false;
  bool any_quantized = false;

  void add(const Matrix& matrix);
};

// For matrices with an input of their own.
Readers readers_of(std::initializer_list<Matrix> matrices);

// The unit of loading: consecutive rows of one tensor, as its file stores them.
struct Piece {
  TensorId tensor;
  Range rows;
  size_t bytes = 0;

  size_t strips() const;
  Piece part(Range strip_range) const;
};

// In the order in which a root sends them.
std::vector<Piece> pieces_of(const ModelConfig& config, const Slice& slice);

class Weights {
 public:
  // Reserves the memory; store fills it. What the functions below return stays in place meanwhile.
  // Only a slice that uses a GPU needs the device.
  Weights(const ModelConfig& config, const Slice& slice, gpu::Device* device = nullptr);

  // Of the host's memory: by the matrices, and at most by the vectors, which are never divided.
  static size_t bytes_needed(const ModelConfig& config, const Slice& slice);
  static size_t vector_bytes(const ModelSpec& spec);

  // Different pieces may be stored from different threads at once.
  void store(const Piece& piece, const std::byte* file_rows);

  const Matrix& matrix(TensorId id) const { return matrices_.at(id); }
  // Empty if the model or the stage lacks it.
  std::span<const float> vector(TensorId id) const;
  const Readers& readers(uint32_t layer, Exchange exchange) const { return readers_.at({layer, exchange}); }

  // Null unless the slice uses one.
  const GpuWeights* on_gpu() const { return on_gpu_.get(); }

  // All the other matrices, in the order of their use.
  std::span<const std::byte> memory() const { return {memory_.data(), memory_.size()}; }
  // The parts of that which every token reads, so all but the experts.
  const std::vector<std::span<const std::byte>>& always_read() const { return always_read_; }
  // Those, the experts that one token uses, and the same on the GPU.
  size_t bytes_per_token() const { return bytes_per_token_; }
  // Those that have rows here. See is_typical.
  const std::vector<const Matrix*>& typical_matrices() const { return typical_; }

 private:
  void place(const TensorSpec& tensor, const Matrix& matrix);

  Pages memory_;
  std::unique_ptr<GpuWeights> on_gpu_;
  std::map<TensorId, Matrix> matrices_;
  std::map<TensorId, std::pair<WeightType, std::vector<float>>>
      vectors_;  // with the type that they arrive in
  std::map<std::pair<uint32_t, Exchange>, Readers> readers_;
  std::vector<std::span<const std::byte>> always_read_;
  std::vector<const Matrix*> typical_;
  size_t bytes_per_token_ = 0;
};

}  // namespace bramble
