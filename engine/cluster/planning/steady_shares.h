// Keeps the noise of measurement from changing the shares at every start, which would cost transfers.
#pragma once

#include <filesystem>
#include <span>

#include "engine/cluster/node_facts.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

// Whether the difference may be noise.
bool are_near(const Shares& some, const Shares& others);

// Returns the shares last used for such a model on such nodes if `measured` is near them. Otherwise stores
// and returns `measured`. A folder that is empty, damaged or read-only only loses that.
Shares steady_shares(const std::filesystem::path& cache_dir, const ModelConfig& config,
                     std::span<const NodeFacts> nodes, const Shares& measured);

}  // namespace bramble
