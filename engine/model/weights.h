// One rank's share of the weights, in the kernels' layout.
#pragma once

#include <span>
#include <vector>

#include "engine/cpu/pages.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

struct Matrix {
  WeightType type = WeightType::f32;
  Range rows;  // of the whole matrix
  size_t columns = 0;
  size_t strip_bytes = 0;
  std::byte* data = nullptr;

  size_t strips() const;
  std::byte* strip(size_t index) const { return data + index * strip_bytes; }
  std::span<const std::byte> memory() const { return {data, strip(strips())}; }
};

// A dense model has one.
struct Expert {
  Matrix gate, up, down;
};

// Vectors that the architecture lacks are empty.
struct Layer {
  std::vector<float> attention_norm, ffn_norm;
  Matrix query, key, value, attention_output;
  std::vector<float> query_bias, key_bias, value_bias;
  std::vector<float> query_norm, key_norm;
  Matrix router;
  std::vector<Expert> experts;
};

// The unit of loading: consecutive rows of one tensor, as its file stores them.
struct Piece {
  TensorId tensor;
  Range rows;
  size_t bytes = 0;

  size_t strips() const;
  Piece part(Range strip_range) const;
};

// In the order in which a root sends them.
std::vector<Piece> pieces_of(const ModelConfig& config, const Share& share);

class Weights {
 public:
  // Reserves the memory; store fills it.
  Weights(const ModelConfig& config, const Share& share);

  static size_t bytes_needed(const ModelConfig& config, const Share& share);

  // All the matrices.
  std::span<const std::byte> memory() const { return {memory_.data(), memory_.size()}; }
  // Less the experts that a token does not use.
  size_t bytes_per_token() const;

  // Different pieces may be stored from different threads at once.
  void store(const Piece& piece, const std::byte* file_rows);

  std::vector<Layer> layers;
  std::vector<float> output_norm;
  Matrix output;

 private:
  Matrix& matrix(TensorId id);
  std::vector<float>& vector(TensorId id);

  ModelConfig config_;
  Pages memory_;
};

}  // namespace bramble
