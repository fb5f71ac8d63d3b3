// Setting links up. A caller opens with a greeting of fixed size, by which the listener sorts arrivals.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "net/address.h"
#include "net/link.h"

namespace bramble::net {

struct Connection {
  Link link;
  Address remote;  // numeric
  bool loopback = false;
};

// Throws LinkError, naming `peer`, if no address of the host answers within two seconds.
Connection connect(const Address& address, const std::string& peer, std::span<const std::byte> greeting);

struct Arrival {
  Link link;
  std::vector<std::byte> greeting;
};

class Listener {
 public:
  // Throws std::runtime_error, naming the address and the cause.
  Listener(const Address& address, size_t greeting_size);
  ~Listener();

  Address address() const;

  // The next caller that has sent its whole greeting. Silent ones hold nobody up.
  std::optional<Arrival> accept(Milliseconds timeout);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace bramble::net
