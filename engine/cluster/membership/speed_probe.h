// Measures nodes and links, each once for as long as its process runs.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/cluster/compute.h"
#include "engine/cluster/membership/control_channels.h"

namespace bramble {

class SpeedProbe {
 public:
  // In rank order. Without a type it measures nothing. Throws net::LinkError.
  std::vector<NodeFacts> facts(const ControlChannels& channels, Compute& compute,
                               std::optional<WeightType> type);

 private:
  struct Measured {
    NodeSpeed speed;
    net::LinkSpeed link;
  };

  bool has_slow_newcomer(const std::map<uint64_t, Measured>& nodes) const;
  void measure_newcomers(const ControlChannels& channels, Compute& compute, WeightType type);

  std::map<uint64_t, Measured> measured_;  // by NodeInfo::id
};

}  // namespace bramble
