#include "server/http/library_server.h"

#include <fmt/format.h>
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "server/http/connection_threads.h"
#include "server/http/limits.h"

namespace bramble {
namespace {

thread_local Connection* served_connection = nullptr;

class ConnectionQueue final : public httplib::TaskQueue {
 public:
  // Void before cpp-httplib 0.15, and bool since.
  using Accepted = decltype(std::declval<httplib::TaskQueue&>().enqueue({}));

  ConnectionQueue(size_t limit, OpenConnections& open) : threads_(limit, [&open] { open.evict_slowest(); }) {}

  Accepted enqueue(std::function<void()> serve) override {
    threads_.start(serve);
    return static_cast<Accepted>(true);
  }
  void shutdown() override { threads_.join(); }

 private:
  ConnectionThreads threads_;
};

// Which of these are virtual depends on the library's release, so none says `override`.
// NOLINTBEGIN(modernize-use-override, readability-convert-member-functions-to-static)
class ConnectionStream : public httplib::Stream {
 public:
  explicit ConnectionStream(Connection& connection) : connection_(connection) {}

  // Reads and writes do their own waiting.
  bool is_readable() const { return true; }
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  time_t duration() const { return 0; }

  ssize_t read(char* data, size_t size) { return connection_.read(data, size); }
  ssize_t write(const char* data, size_t size) {
    is_broken_ = is_broken_ || !connection_.write({data, size});
    return is_broken_ ? -1 : static_cast<ssize_t>(size);
  }

  void get_remote_ip_and_port(std::string& ip, int& port) const {
    ip = connection_.remote().host;
    port = connection_.remote().port;
  }
  void get_local_ip_and_port(std::string& ip, int& port) const {
    ip = connection_.local().host;
    port = connection_.local().port;
  }
  socket_t socket() const { return connection_.descriptor(); }

  bool is_broken() const { return is_broken_; }

 private:
  Connection& connection_;
  bool is_broken_ = false;
};
// NOLINTEND(modernize-use-override, readability-convert-member-functions-to-static)

// The usual limit of 1,024 is too few for a deep queue, and clients must not take those that workers need.
void allow_descriptors_for(size_t connections) {
  constexpr rlim_t for_the_rest = 512;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::clamp<rlim_t>(connections + for_the_rest, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Left to itself, glibc raises both thresholds to suit the largest block so far, and then each thread's arena
// keeps megabytes of freed bodies.
void return_large_blocks_when_freed() {
#ifdef M_MMAP_THRESHOLD
  constexpr int large_block_bytes = 2 << 20;  // above a row of logits, which would be mapped for each token
  mallopt(M_MMAP_THRESHOLD, large_block_bytes);
  mallopt(M_TRIM_THRESHOLD, large_block_bytes);
#endif
}

}  // namespace

LibraryServer::LibraryServer(size_t max_connections, Refusal refuse) : refuse_(std::move(refuse)) {
  allow_descriptors_for(max_connections);
  return_large_blocks_when_freed();
  new_task_queue = [this, max_connections] { return new ConnectionQueue(max_connections, open_); };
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
  ConnectionStream stream(connection);
  if constexpr (requires { self.process_request(stream, is_last, client_closes, nullptr); }) {
    return self.process_request(stream, is_last, client_closes, nullptr) && !stream.is_broken();
  } else {
    const net::Address& remote = connection.remote();
    const net::Address& local = connection.local();
    return self.process_request(stream, remote.host, remote.port, local.host, local.port, is_last,
                                client_closes, nullptr) &&
           !stream.is_broken();
  }
}

bool LibraryServer::process_and_close_socket(socket_t descriptor) {
  try {
    Connection connection(descriptor, open_);
    served_connection = &connection;
    serve(connection);
  } catch (const std::exception& error) {
    spdlog::error("cannot answer a request: {}", error.what());
  }
  served_connection = nullptr;
  return true;
}

void LibraryServer::serve(Connection& connection) {
  for (size_t count = 1;; ++count) {
    if (!connection.await_request()) {
      if (const std::optional<HttpError> fault = connection.take_fault()) refuse_head(connection, *fault);
      return;
    }
    const bool is_last = count == requests_per_connection || svr_sock_ == INVALID_SOCKET;
    bool client_closes = false;
    const bool is_sound = process(*this, connection, is_last, client_closes);
    // A plain answer is sent after its request's line is logged.
    if (const std::optional<HttpError> fault = connection.take_fault()) {
      spdlog::info("{} dropped: {}", connection.remote().host, fault->what());
    }
    if (!is_sound || is_last || client_closes || connection.is_closing()) return;
  }
}

void LibraryServer::refuse_head(Connection& connection, const HttpError& fault) {
  httplib::Response response;
  refuse_(fault, response);
  response.headers.erase("Content-Length");
  std::string head =
      fmt::format("HTTP/1.1 {} Refused\r\nContent-Length: {}\r\n", response.status, response.body.size());
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  connection.write(head + "\r\n" + response.body);
}

}  // namespace bramble
