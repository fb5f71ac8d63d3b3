#include "engine/model/gpu/gpu_weights.h"

#include "engine/kernels/repack.h"

namespace bramble {
namespace {

// Every driver grants this much at once. Far smaller buffers would waste memory on their alignment.
constexpr size_t usual_buffer_bytes = 1 << 30;

size_t held_bytes_of_one(const ModelConfig& config, const TensorSpec& tensor) {
  const auto [rows, columns] = tensor.shape;
  if (tensor.is_vector) return columns * sizeof(float);
  return divide_up(rows, strip_rows) * strip_bytes(config.held_type_of(tensor), columns);
}

size_t held_bytes_of_all(const ModelConfig& config, const TensorSpec& tensor) {
  return gpu::Carver::aligned(std::max(tensor.experts, 1U) * held_bytes_of_one(config, tensor));
}

std::vector<TensorSpec> tensors_on_gpu(const ModelSpec& spec, const Slice& slice) {
  if (!slice.uses_gpu()) return {};
  std::vector<TensorSpec> tensors = distinct_tensors_of(spec);
  std::erase_if(tensors, [&](const TensorSpec& tensor) {
    return tensor.is_vector ? slice.rows_of(tensor).size() == 0 : !slice.is_on_gpu(spec, tensor);
  });
  return tensors;
}

}  // namespace

size_t GpuWeights::bytes_needed(const ModelConfig& config, const Slice& slice) {
  size_t bytes = 0;
  for (const TensorSpec& tensor : tensors_on_gpu(config.spec, slice)) {
    bytes += held_bytes_of_all(config, tensor);
  }
  return bytes;
}

GpuWeights::GpuWeights(gpu::Device& own_device, const ModelConfig& config, const Slice& slice)
    : device(own_device) {
  const std::vector<TensorSpec> tensors = tensors_on_gpu(config.spec, slice);
  for (std::span<const TensorSpec> rest = tensors; !rest.empty();) {
    size_t count = 0;
    size_t bytes = 0;
    do {
      bytes += held_bytes_of_all(config, rest[count++]);
    } while (count < rest.size() && bytes + held_bytes_of_all(config, rest[count]) <= usual_buffer_bytes);
    gpu::Carver memory{buffers_.emplace_back(device, bytes).address()};
    for (const TensorSpec& tensor : rest.first(count)) {
      places_[tensor.id] = {{config.held_type_of(tensor), memory.take(held_bytes_of_all(config, tensor)),
                             tensor.shape.rows, tensor.shape.columns},
                            held_bytes_of_one(config, tensor)};
    }
    bytes_ += bytes;
    rest = rest.subspan(count);
  }
}

void GpuWeights::store(TensorId id, size_t offset, std::span<const std::byte> bytes) {
  const Place& place = places_.at({id.role, id.layer});
  const std::lock_guard lock(mutex_);
  device.upload(place.matrix.strips + id.expert * place.expert_bytes + offset, bytes);
}

gpu::Matrix GpuWeights::matrix(Role role, uint32_t layer, Role biases) const {
  gpu::Matrix matrix = places_.at({role, layer}).matrix;
  matrix.biases = vector(biases, layer);
  return matrix;
}

gpu::Address GpuWeights::vector(Role role, uint32_t layer) const {
  const auto found = places_.find({role, layer});
  return found == places_.end() ? 0 : found->second.matrix.strips;
}

}  // namespace bramble
