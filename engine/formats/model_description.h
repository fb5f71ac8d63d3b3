// What every model format yields: what the model is, a vocabulary, and where each tensor lies on disk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "engine/formats/sampling_advice.h"
#include "engine/formats/vocabulary.h"
#include "engine/io/model_error.h"
#include "engine/kernels/weight_type.h"
#include "engine/spec/model_keys.h"
#include "engine/spec/tensor_table.h"

namespace bramble {

class File;

struct Tensor {
  WeightType type = WeightType::f32;         // what read_rows yields
  WeightType stored_type = WeightType::f32;  // what the file holds
  Shape shape;
  std::shared_ptr<const File> file;  // null in a synthetic model
  uint64_t offset = 0;
  // Set if its rows do not simply follow each other from `offset`. It yields them in the stored type.
  std::function<void(size_t first, size_t count, std::byte* out)> gather_rows;
  std::shared_ptr<const File> scales_file;  // that it also reads, if the scales are a tensor of their own

  // Writes file_bytes(type, count * shape.columns) bytes. Thread-safe. Throws ModelError.
  void read_rows(size_t first, size_t count, std::byte* out) const;
};

struct ModelDescription {
  std::string name;  // as the API reports it
  ModelKeys keys;    // that `spec` was made from
  ModelSpec spec;    // validated
  Vocabulary vocabulary;
  SamplingAdvice sampling;
  // Exactly those of tensors_of(spec). A tied output repeats the embedding.
  // In one layer, all experts or parts of a role have one type.
  std::map<TensorId, Tensor> tensors;
  // Opens the same paths again, as they are now. Empty for a synthetic model. Throws ModelError.
  std::function<ModelDescription()> reopen;
};

}  // namespace bramble
