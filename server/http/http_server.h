// Listens on a port and answers HTTP. What the answers say is left to a Site.
#pragma once

#include <cstddef>
#include <memory>

#include "net/address.h"
#include "server/http/access.h"
#include "server/http/router.h"

namespace bramble {

// Thread-safe.
class HttpServer {
 public:
  // Binds, and answers on threads of its own; port 0 picks a free one. `queue_depth` is the engine's: every
  // waiting request holds a connection. Throws std::runtime_error, naming the address, cause and remedy.
  HttpServer(const net::Address& address, size_t queue_depth, AccessRules access, Site site);
  ~HttpServer();

  // With the real port.
  const net::Address& address() const;

  // Closes all connections and waits for the threads. To a route that still runs, its client has left.
  void stop();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace bramble
