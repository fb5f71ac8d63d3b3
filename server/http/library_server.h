// cpp-httplib's server, which accepts clients, parses requests and formats answers, over our Connection.
#pragma once

#include <httplib.h>

#include <cstddef>

#include "server/http/connection.h"
#include "server/http/open_connections.h"

namespace bramble {

class LibraryServer final : public httplib::Server {
 public:
  explicit LibraryServer(size_t max_connections);

  // The one that this thread serves; for handlers, to which the library passes nothing of it.
  static Connection& connection();

  // The library's stop waits for clients that are still sending.
  void stop_reading() { open_.stop_reading(); }

 private:
  // The library's only way to another stream, which its own SSLServer takes too.
  bool process_and_close_socket(socket_t descriptor) override;
  template <class Self>
  static bool process(Self& self, Connection& connection, bool is_last, bool& client_closes);

  OpenConnections open_;
};

}  // namespace bramble
