// Measures nodes and links when they first take part, and remembers what real work has shown since.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/cluster/compute.h"
#include "engine/cluster/membership/control_channels.h"

namespace bramble {

// Of a worker outside the session. Throws net::LinkError.
NodeFacts measure_spare(const Peer& worker, const net::ClusterKey& key, uint64_t root_id, WeightType type);

class SpeedProbe {
 public:
  // In rank order. Without a type it measures nothing. Throws net::LinkError.
  std::vector<NodeFacts> facts(const ControlChannels& channels, Compute& compute,
                               std::optional<WeightType> type);
  // From now on that node has this speed and this pace, at the type last measured.
  void remember(const NodeFacts& node) { measured_[node.info.id] = {node.speed, node.link, node.pace}; }

 private:
  struct Measured {
    NodeSpeed speed;
    net::LinkSpeed link;
    double pace = 1;
  };

  bool has_slow_newcomer(const std::map<uint64_t, Measured>& nodes) const;
  void measure_newcomers(const ControlChannels& channels, Compute& compute, WeightType type);

  std::map<uint64_t, Measured> measured_;  // by NodeInfo::id, at `type_`
  WeightType type_ = WeightType::f32;
  std::map<WeightType, std::map<uint64_t, Measured>> at_other_types_;
};

}  // namespace bramble
