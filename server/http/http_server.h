// The HTTP API. It listens before there is a model, so that a busy port is known at once.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "net/address.h"
#include "server/http/access.h"

namespace bramble {

class Engine;

// Thread-safe.
class HttpServer {
 public:
  // Binds, and answers on threads of its own; port 0 picks a free one. `queue_depth` is the engine's: every
  // waiting request holds a connection. Throws std::runtime_error, naming the address, cause and remedy.
  HttpServer(const net::Address& address, size_t queue_depth, AccessRules access);
  ~HttpServer();

  // With the real port.
  const net::Address& address() const;

  // The reason that /health and the API give with their 503 until an engine is attached, such as
  // "downloading the model".
  void set_startup_status(std::string reason);

  // From now on the engine's own status counts. The server keeps the engine alive.
  void attach(std::shared_ptr<Engine> engine);

  // Ends open requests with an error, closes all connections and waits for the threads.
  void stop();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace bramble
