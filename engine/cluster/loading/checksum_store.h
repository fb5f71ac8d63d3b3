// The checksums that a root took of a model, on its disk, so that a later start need not read what its
// workers already have.
//
// A model is one file, checksums/v1/ID, of 64-bit words: the checksums, then a checksum of them and the ID.
#pragma once

#include <filesystem>
#include <vector>

#include "engine/cluster/loading/model_id.h"

namespace bramble {

// Gives `count` zeros unless a sound file has that many. An empty `cache_dir` keeps nothing.
std::vector<uint64_t> recall_checksums(const std::filesystem::path& cache_dir, const ModelId& model,
                                       size_t count);

// Drops those of the least recently used models. Never throws for a fault of the disk.
void remember_checksums(const std::filesystem::path& cache_dir, const ModelId& model,
                        std::vector<uint64_t> checksums);

}  // namespace bramble
