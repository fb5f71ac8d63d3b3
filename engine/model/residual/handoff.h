// The residual's way from one stage to the next. It travels as floats, so a cut between layers changes no
// bit.
#pragma once

#include <vector>

#include "engine/model/residual/residual.h"

namespace bramble {

// Both throw net::LinkError.
class Handoff {
 public:
  explicit Handoff(const Node& node);

  // It does not wait for the next stage, which may be busy with an earlier batch.
  void send(Residual& residual);
  // Reads ahead while it waits.
  void receive(Residual& residual, ReadAhead& upcoming);

 private:
  Range columns_between(size_t sender, size_t receiver) const;

  const Node& node_;
  std::span<const size_t> senders_;
  std::span<const size_t> receivers_;
  std::vector<float> received_;  // [sender][tokens][its columns]
  std::vector<std::span<std::byte>> parts_;
};

}  // namespace bramble
