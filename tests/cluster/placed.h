#pragma once

#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/placement.h"
#include "tests/model/llama_8b.h"

namespace bramble {

// The 8B model on machines of 8 GB, each so many times as fast as a Raspberry Pi 5.
inline Placement placed(const std::vector<double>& speeds, const char* link = "1gbit,125us") {
  Placement placement{llama_8b()};
  placement.config.context = 4096;
  placement.config.batch_size = 96;
  for (const double speed : speeds) {
    const std::string name = "node " + std::to_string(placement.nodes.size());
    placement.nodes.push_back(
        {name,
         {.id = placement.nodes.size(), .machine = name, .available_memory = 8'000'000'000},
         {speed * 10e9, speed * 25e9, speed * 100e9, speed * 30e9, 2e6},
         net::parse_link_speed(link)});
  }
  placement.plan.shares = shares_by_speed(placement.config, placement.nodes);
  return placement;
}

}  // namespace bramble
