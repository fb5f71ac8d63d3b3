// Deletes a model from the download cache.
#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>

#include "engine/sources/hub/inventory.h"

namespace bramble::hub {

// Returns what it was, or nothing if the cache has no such model. Files that another model uses stay, and so
// does whatever a link leads to. Waits for any download of the repository. Throws ModelError.
std::optional<CachedModel> remove_model(const std::filesystem::path& cache_dir, const Name& name,
                                        const std::stop_token& stop);

}  // namespace bramble::hub
