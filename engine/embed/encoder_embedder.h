// An encoder's place in a cluster: whole, on the root's machine and threads.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>

#include "engine/cluster/compute.h"
#include "engine/embed/embedder.h"

namespace bramble {

// The bytes that load_encoder's result holds at most: weights and scratch. Reads no weights.
uint64_t encoder_memory(const ModelDescription& model);

// Reads the weights of a model that is_encoder. Null if stopped. `model` and `compute` must outlive the
// result, which frees all its memory when destroyed. The files' checksums are remembered in `cache_dir`,
// which may be empty.
//
// Throws OutOfMemory or ReadError. So may embed, since the token embeddings are read from the file on demand;
// after a ReadError, open the model and load it again.
std::unique_ptr<Embedder> load_encoder(const ModelDescription& model, const Compute& compute,
                                       const std::filesystem::path& cache_dir, const std::stop_token& stop);

}  // namespace bramble
