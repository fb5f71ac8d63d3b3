// From the settings to the tests that a benchmark runs. Both functions throw UsageError.
#pragma once

#include "server/commands/bench/measurement.h"
#include "server/settings/settings.h"

namespace bramble {

// By rising depth, so that the KV cache is filled only once.
std::vector<BenchCase> cases_of(const BenchSettings& bench);

// With the context that they need.
DeploymentOptions options_for(DeploymentOptions options, const std::vector<BenchCase>& cases,
                              const ModelDescription& model);

}  // namespace bramble
