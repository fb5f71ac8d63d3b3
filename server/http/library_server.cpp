#include "server/http/library_server.h"

#include <spdlog/spdlog.h>

#include <chrono>
#include <future>
#include <list>
#include <system_error>
#include <thread>
#include <utility>

#include "server/http/limits.h"

namespace bramble {
namespace {

thread_local Connection* served_connection = nullptr;

// A thread for each connection. The library's pool starts all of its threads at once, and when they are taken
// it lets new clients wait behind slow ones.
class ConnectionThreads final : public httplib::TaskQueue {
 public:
  // Void before cpp-httplib 0.15, and bool since.
  using Accepted = decltype(std::declval<httplib::TaskQueue&>().enqueue({}));

  ConnectionThreads(size_t limit, OpenConnections& open) : limit_(limit), open_(open) {}

  // Waits while `limit` threads run, which leaves further clients in the kernel's backlog.
  Accepted enqueue(std::function<void()> serve) override {
    while (count_running() >= limit_) {
      open_.evict_slowest();
      std::this_thread::sleep_for(std::chrono::milliseconds(4));
    }
    try {
      threads_.push_back(std::async(std::launch::async, serve));
    } catch (const std::system_error&) {
      serve();  // the system is out of threads, and only `serve` can close the connection
    }
    return static_cast<Accepted>(true);
  }

  void shutdown() override { threads_.clear(); }  // each future waits for its thread

 private:
  size_t count_running() {
    threads_.remove_if(
        [](const auto& each) { return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    return threads_.size();
  }

  const size_t limit_;
  OpenConnections& open_;
  std::list<std::future<void>> threads_;
};

// Otherwise the library would parse `curl -d` bodies as forms, compress answers and cut them to a Range.
void ignore_content_negotiation(httplib::Request& request) {
  request.headers.erase("Content-Type");
  request.headers.erase("Accept-Encoding");
  request.ranges.clear();
}

}  // namespace

LibraryServer::LibraryServer(size_t max_connections) {
  new_task_queue = [this, max_connections] { return new ConnectionThreads(max_connections, open_); };
  set_tcp_nodelay(true);
  set_payload_max_length(2 * max_body_bytes);  // so that Call, which can say why, refuses first
  // Only for the Keep-Alive header.
  set_keep_alive_timeout(max_idle_time.count());
  set_keep_alive_max_count(requests_per_connection);
}

Connection& LibraryServer::connection() {
  return *served_connection;
}

// A template, so that only the call that this release of the library has is compiled.
template <class Self>
bool LibraryServer::process(Self& self, Connection& connection, bool is_last, bool& client_closes) {
  if constexpr (requires { self.process_request(connection, is_last, client_closes, nullptr); }) {
    return self.process_request(connection, is_last, client_closes, ignore_content_negotiation);
  } else {
    return self.process_request(connection, "", 0, "", 0, is_last, client_closes, ignore_content_negotiation);
  }
}

bool LibraryServer::process_and_close_socket(socket_t descriptor) {
  try {
    Connection connection(descriptor, open_);
    served_connection = &connection;
    for (size_t count = 1; connection.await_request(); ++count) {
      const bool is_last = count == requests_per_connection || svr_sock_ == INVALID_SOCKET;
      bool client_closes = false;
      const bool is_sound = process(*this, connection, is_last, client_closes);
      // A plain answer is sent after its request's line is logged.
      if (const std::optional<HttpError> fault = connection.take_fault()) {
        spdlog::info("{} dropped: {}", connection.client(), fault->what());
      }
      if (!is_sound || is_last || client_closes) break;
    }
  } catch (const std::exception& error) {
    spdlog::error("cannot answer a request: {}", error.what());
  }
  served_connection = nullptr;
  return true;
}

}  // namespace bramble
