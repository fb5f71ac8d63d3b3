// cpp-httplib parses requests and formats answers, but the threads and the sockets are ours.
#pragma once

#include <httplib.h>

#include <cstddef>
#include <functional>

#include "server/http/connection.h"
#include "server/http/open_connections.h"

namespace bramble {

class LibraryServer final : public httplib::Server {
 public:
  // Fills in the answer to a request whose head broke a limit, which the library never sees.
  using Refusal = std::function<void(const HttpError&, httplib::Response&)>;

  LibraryServer(size_t max_connections, Refusal refuse);

  // The one that this thread serves; for handlers, to which the library passes nothing of it.
  static Connection& connection();

  void stop_reading() { open_.stop_reading(); }

 private:
  bool process_and_close_socket(socket_t descriptor) override;
  void serve(Connection& connection);
  void refuse_head(Connection& connection, const HttpError& fault);
  template <class Self>
  static bool process(Self& self, Connection& connection, bool is_last, bool& client_closes);

  OpenConnections open_;
  Refusal refuse_;
};

}  // namespace bramble
