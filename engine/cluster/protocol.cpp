#include "engine/cluster/protocol.h"

#include <algorithm>
#include <stdexcept>

namespace bramble {

void validate(const Assignment& assignment) {
  const size_t ranks = assignment.peers.size();
  if (ranks > max_ranks || assignment.rank == 0 || assignment.rank >= ranks) {
    throw std::invalid_argument("the assigned rank is out of range");
  }
  const auto& [shares, stages, gpu_layers] = assignment.plan;
  if (shares.size() != ranks || std::ranges::max(shares) == 0 ||
      (!stages.empty() && stages.size() != ranks) || (!gpu_layers.empty() && gpu_layers.size() != ranks)) {
    throw std::invalid_argument("the shares do not match the ranks");
  }
  const auto [rate, delay] = assignment.emulation.link;
  if (!((rate == 0 || rate >= 1e5) && delay >= 0 && delay <= 1)) {
    throw std::invalid_argument("the link to emulate is out of range");
  }
  validate(assignment.config);
}

}  // namespace bramble
