// The APIs and the chat page on one port. It listens before there is a model, so that a busy port is known at
// once.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "server/api/routes.h"
#include "server/api/service.h"
#include "server/http/http_server.h"

namespace bramble {

// Thread-safe.
class ApiServer {
 public:
  // As HttpServer's.
  ApiServer(const net::Address& address, size_t queue_depth, AccessRules access,
            RequestDefaults defaults = {})
      : service_(std::move(defaults)), http_(address, queue_depth, std::move(access), api_site(service_)) {}
  ~ApiServer() { stop(); }

  // With the real port.
  const net::Address& address() const { return http_.address(); }

  // The reason that /health and the APIs give with their 503 until an engine is attached, such as
  // "downloading the model".
  void set_startup_status(std::string reason) { service_.set_startup_status(std::move(reason)); }

  // From now on the engine's own status counts. The server keeps the engine alive.
  void attach(std::shared_ptr<Engine> engine) { service_.attach(std::move(engine)); }

  // Ends open requests with an error, closes all connections and waits for the threads.
  void stop() {
    service_.begin_shutdown();
    http_.stop();
  }

 private:
  Service service_;
  HttpServer http_;
};

}  // namespace bramble
