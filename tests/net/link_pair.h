#pragma once

#include <utility>

#include "net/connect.h"

namespace bramble::net {

// The two ends of a loopback connection: the first leads to `far`, the second to `near`.
inline std::pair<Link, Link> link_pair(const std::string& near = "near", const std::string& far = "far") {
  Listener listener({"127.0.0.1", 0}, 1);
  const std::byte greeting[1] = {};
  Link dialled = connect(listener.address(), far, greeting).link;
  Link accepted = listener.accept(Milliseconds(10'000)).value().link;
  accepted.rename(near);
  return {std::move(dialled), std::move(accepted)};
}

}  // namespace bramble::net
