// Setting links up. A caller opens with a greeting of fixed size, by which the listener sorts arrivals.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "net/address.h"
#include "net/cluster_key.h"
#include "net/link.h"

namespace bramble::net {

// Long enough for one lost SYN to be sent again.
constexpr Milliseconds connect_timeout{2000};

// Every numeric address of a host, sorted. Throws LinkError, naming `peer`.
std::vector<Address> resolve(const Address& address, const std::string& peer);

// `address` is numeric. With a key the link is TLS. Throws LinkError, naming `peer`, if there is no answer
// within connect_timeout, and PeerRefused if the keys differ.
Link connect(const Address& address, const std::string& peer, const ClusterKey& key,
             std::span<const std::byte> greeting);

struct Arrival {
  Link link;
  std::vector<std::byte> greeting;
  bool holds_key = false;
};

class Listener {
 public:
  // The host "::" also takes IPv4, and means "0.0.0.0" where there is no IPv6.
  // Throws std::runtime_error, naming the address and the cause.
  Listener(const Address& address, size_t greeting_size, ClusterKey key = {});
  ~Listener();

  const Address& address() const { return address_; }

  // The next caller that has sent its whole greeting. Silent ones hold nobody up.
  std::optional<Arrival> accept(Milliseconds timeout);

 private:
  struct Caller;

  void admit_caller();
  bool advance(Caller& caller);

  size_t greeting_size_;
  ClusterKey key_;
  Link socket_;
  Address address_;
  std::list<Caller> callers_;  // oldest first
  std::deque<Arrival> arrivals_;
};

}  // namespace bramble::net
