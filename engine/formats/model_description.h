// What every model format yields: dimensions, a vocabulary, and where each tensor lies on disk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "engine/formats/sampling_advice.h"
#include "engine/formats/vocabulary.h"
#include "engine/io/model_error.h"
#include "engine/kernels/weight_type.h"
#include "engine/spec/hyperparameters.h"
#include "engine/spec/rope.h"

namespace bramble {

class File;

struct Tensor {
  WeightType type = WeightType::f32;         // what read_rows yields
  WeightType stored_type = WeightType::f32;  // what the file holds
  Shape shape;
  std::shared_ptr<const File> file;  // null in a synthetic model
  uint64_t offset = 0;

  // Writes file_bytes(type, count * shape.columns) bytes. Thread-safe. Throws ModelError.
  void read_rows(size_t first, size_t count, std::byte* out) const;
};

struct ModelDescription {
  std::string name;          // as the API reports it
  std::string architecture;  // as GGUF names it
  Hyperparameters hyper;     // validated
  RopeSettings rope;         // what hyper.rope_frequencies was derived from
  Vocabulary vocabulary;
  SamplingAdvice sampling;
  // Exactly tensor_ids(hyper), each of shape_of(hyper, role). A tied output repeats the embedding.
  // In one layer, all experts of a role have one type.
  std::map<TensorId, Tensor> tensors;
};

}  // namespace bramble
