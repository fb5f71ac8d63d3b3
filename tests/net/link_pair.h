#pragma once

#include <future>
#include <utility>

#include "net/connect.h"

namespace bramble::net {

// The two ends of a loopback connection: the first leads to `far`, the second to `near`.
inline std::pair<Link, Link> link_pair(const std::string& near = "near", const std::string& far = "far",
                                       const ClusterKey& key = {}) {
  Listener listener({"127.0.0.1", 0}, 1, key);
  auto arrival = std::async(std::launch::async, [&] { return listener.accept(Milliseconds(10'000)); });
  const std::byte greeting[1] = {};
  Link dialled = connect(listener.address(), far, key, greeting);
  Link accepted = arrival.get().value().link;
  accepted.rename(near);
  return {std::move(dialled), std::move(accepted)};
}

}  // namespace bramble::net
