// A model laid out over some nodes, and what a user should know about it.
#pragma once

#include <string>
#include <vector>

#include "engine/cluster/node_facts.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

struct Placement {
  ModelConfig config;            // with its context chosen
  std::vector<NodeFacts> nodes;  // in rank order
  Portions portions;
  size_t resting_positions = 0;  // see CacheRoom

  // From 0 to 1.
  double share_of(size_t rank) const;
};

// A context of 0 stays to be chosen, and a batch size of 0 becomes one that suits the model.
ModelConfig configure(const ModelDescription& model, size_t context, size_t batch_size);

// `shares` may be in any unit. If all are zero, they count as equal.
Portions to_portions(const std::vector<double>& shares);

// What will make it slower than it could be, each with its remedy.
std::vector<std::string> warnings_for(const Placement& placement);

}  // namespace bramble
