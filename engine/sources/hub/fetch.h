// Brings a model from the hub to this machine. These throw ModelError, and return a folder or a GGUF file.
#pragma once

#include <filesystem>

#include "engine/sources/hub/name.h"
#include "engine/sources/open_model.h"

namespace bramble::hub {

enum class Need { model, vocabulary };

// Whether fetch would find the whole model in the cache.
bool is_cached(const Name& name, const ModelSource& source);

// Uses the network only if the model is not in the cache.
std::filesystem::path fetch(const Name& name, Need need, const ModelSource& source);

// Asks the hub for the newest version, unless HF_HUB_OFFLINE is set.
std::filesystem::path update(const Name& name, const ModelSource& source);

}  // namespace bramble::hub
