// Tensors as GGUF and safetensors list them, and the role that each name stands for.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/formats/model_description.h"
#include "engine/spec/tensor_names.h"

namespace bramble {

struct NamedTensor {
  WeightType type = WeightType::f32;
  std::vector<uint64_t> dimensions;  // the row length last
  uint64_t offset = 0;
  std::shared_ptr<const File> file;           // parsers leave it empty
  bool is_bytes = false;                      // and has no type yet
  std::shared_ptr<const NamedTensor> scales;  // of MXFP4 in safetensors, which keeps them apart
};

using NamedTensors = std::map<std::string, NamedTensor>;

// Whether it belongs to the part of a model that sees or hears.
bool is_of_tower(std::string_view name);

// These throw std::invalid_argument.

// Refuses dimensions that are absurd or cut a block.
uint64_t stored_bytes(const std::string& name, const NamedTensor& tensor);

// Adds the tensors of one file, whose offsets count from `data_offset`, and checks that it holds them.
void add_tensors(NamedTensors& all, NamedTensors found, const std::shared_ptr<const File>& file,
                 uint64_t data_offset);

// Fills model.tensors. Refuses a tensor that is missing or has another shape, and one that the engine would
// leave out. Any family may have biases on Q, K and V, which only its tensors show, so this adds them to
// model.spec. So too a draft head, unless it is faulty.
void assign_roles(const NamedTensors& tensors, Naming naming, ModelDescription& model);

}  // namespace bramble
