// Measures nodes and links, each once for as long as its process runs.
#pragma once

#include <map>
#include <vector>

#include "engine/cluster/compute.h"
#include "engine/cluster/root/roster.h"

namespace bramble {

class Survey {
 public:
  // In rank order. Without `with_speeds` it measures nothing. Throws net::LinkError.
  std::vector<NodeFacts> facts(const Roster& roster, Compute& compute, WeightType type, bool with_speeds);

 private:
  struct Measured {
    NodeSpeed speed;
    net::LinkSpeed link;
  };

  bool has_slow_newcomer(const std::map<uint64_t, Measured>& nodes) const;
  void measure_newcomers(const Roster& roster, Compute& compute, WeightType type);

  std::map<uint64_t, Measured> measured_;  // by NodeInfo::id
};

}  // namespace bramble
