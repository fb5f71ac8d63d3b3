// A `bramble worker` child process on a free loopback port.
#pragma once

#include <string>
#include <thread>
#include <vector>

#include "net/address.h"
#include "net/cluster_key.h"

namespace bramble {

// The child is started again if it dies, and ends with this object or this process, however that ends.
class LocalWorker {
 public:
  // Waits until it listens. These are its only settings. Throws std::runtime_error if it does not start.
  LocalWorker(std::vector<std::string> flags, const net::ClusterKey& key);

  const net::Address& address() const { return address_; }

 private:
  net::Address address_;
  std::jthread supervisor_;
};

}  // namespace bramble
