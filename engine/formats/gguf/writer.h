// Saves a model as a GGUF file that llama.cpp loads too.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>

#include "engine/formats/model_description.h"

namespace bramble {

// Called often, in bytes of weights.
using WriteProgress = std::function<void(uint64_t done, uint64_t total)>;

// Matrices keep the type that read_rows yields; vectors and routers become F32. The file appears whole or
// not at all. Throws ModelError, also when stopped.
void write_gguf(const ModelDescription& model, const std::filesystem::path& path,
                const WriteProgress& on_progress, const std::stop_token& stop);

}  // namespace bramble
