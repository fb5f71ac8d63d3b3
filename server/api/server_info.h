// What the server says of itself, as JSON text.
#pragma once

#include <cstdint>
#include <string>

#include "engine/engine.h"

namespace bramble {

std::string health_report(const QueueLoad& load);
std::string cluster_report(const EngineStatus& status, const ClusterStatus& cluster,
                           const CatalogEntry& model, const QueueLoad& load, uint64_t generated_tokens);

}  // namespace bramble
