// Finds the LAN's workers that hold a key, by IPv4 broadcast. A worker answers only a signed question, so it
// shows itself to no one else.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "net/address.h"
#include "net/cluster_key.h"
#include "net/link.h"

namespace bramble::net {

// UDP, and the same whatever port a worker listens on.
constexpr uint16_t discovery_port = 9999;

// Asks on every interface that can broadcast, and listens for `time`. Sorted.
std::vector<Address> discover(const ClusterKey& key, Milliseconds time);

class Beacon {
 public:
  // `service` is numeric. Several beacons can share a machine. Throws std::system_error.
  Beacon(ClusterKey key, const Address& service);

  // Answers at most one question. Returns the sender of one that is not signed with the key.
  std::optional<std::string> answer(Milliseconds timeout) const;

 private:
  ClusterKey key_;
  Address service_;
  Link socket_;
};

}  // namespace bramble::net
