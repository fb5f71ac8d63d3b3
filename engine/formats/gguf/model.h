// What a GGUF's keys and tensors mean.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "engine/formats/gguf/container.h"
#include "engine/formats/model_description.h"

namespace bramble {

// The GGUF begins at byte `start`, which is 0 unless it lies within a llamafile. These throw ModelError.

// Finds the other parts of a split model beside the file, unless `parts` lists them all.
// Leaves the vocabulary empty unless asked for it.
ModelDescription read_gguf_model(const std::shared_ptr<const File>& file, uint64_t start,
                                 bool with_vocabulary, const std::vector<std::filesystem::path>& parts);
Vocabulary read_gguf_vocabulary(const std::shared_ptr<const File>& file, uint64_t start);

// Throws std::invalid_argument.
Vocabulary gguf_vocabulary(const GgufMetadata& metadata);

}  // namespace bramble
