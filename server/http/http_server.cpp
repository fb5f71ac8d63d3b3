#include "server/http/http_server.h"

#include <fmt/format.h>
#include <httplib.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <future>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "server/http/connection_threads.h"
#include "server/http/routes.h"

namespace bramble {
namespace {

using Handled = httplib::Server::HandlerResponse;

constexpr size_t spare_connections = 256;  // beyond those that the queue can hold
constexpr time_t keep_alive_seconds = 3;
constexpr size_t requests_per_connection = 1000;

class ConnectionQueue final : public httplib::TaskQueue {
 public:
  // Void before cpp-httplib 0.15, and bool since.
  using Accepted = decltype(std::declval<httplib::TaskQueue&>().enqueue({}));

  explicit ConnectionQueue(size_t limit) : threads_(limit) {}

  Accepted enqueue(std::function<void()> serve) override {
    threads_.start(serve);
    return static_cast<Accepted>(true);
  }
  void shutdown() override { threads_.join(); }

 private:
  ConnectionThreads threads_;
};

// Otherwise the library would parse `curl -d` bodies as forms, compress answers and cut them to a Range. The
// request is the library's own mutable object.
void ignore_content_negotiation(const httplib::Request& request) {
  auto& changed = const_cast<httplib::Request&>(request);
  changed.headers.erase("Content-Type");
  changed.headers.erase("Accept-Encoding");
  changed.ranges.clear();
}

// For what the library refuses before any route sees it.
Handled explain_refusal(const httplib::Request& request, httplib::Response& response) {
  if (response.has_header("Content-Type")) return Handled::Unhandled;
  ignore_content_negotiation(request);
  const char* message = response.status == 414   ? "the URL is too long"
                        : response.status >= 500 ? "the server could not answer"
                                                 : "the request is not valid HTTP";
  try {
    const auto call = std::make_shared<Call>(request, response);
    call->close_afterwards();
    call->fail(ApiError(response.status, message));
  } catch (const std::exception& error) {
    spdlog::error("cannot answer a request: {}", error.what());
  }
  return Handled::Handled;
}

std::string explain_bind_error(int error) {
  switch (error) {
    case EADDRINUSE:
      return "the port is already in use; stop the program that has it, or choose another with --port";
    case EADDRNOTAVAIL:
      return "that is not an address of this machine; choose another with --host";
    case EACCES:
      return "permission denied; choose a port above 1023 with --port";
    default:
      return std::generic_category().message(error);
  }
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(net::Address address, size_t queue_depth) : address_(std::move(address)) {
    server_.new_task_queue = [queue_depth] { return new ConnectionQueue(queue_depth + spare_connections); };
    server_.set_tcp_nodelay(true);
    server_.set_keep_alive_timeout(keep_alive_seconds);
    server_.set_keep_alive_max_count(requests_per_connection);
    server_.set_payload_max_length(max_body_bytes);
    install_routes();
    bind();
    accepting_ = std::async(std::launch::async, [this] {
      if (!server_.listen_after_bind()) spdlog::error("the HTTP server stopped accepting connections");
    });
    // The library ignores a stop that comes before it is running.
    while (!server_.is_running() && !has_stopped(std::chrono::milliseconds(1))) {
    }
  }

  const net::Address& address() const { return address_; }
  Service& service() { return service_; }

  void stop() {
    const std::lock_guard lock(stop_mutex_);
    service_.begin_shutdown();
    if (!std::exchange(stopped_, true)) server_.stop();
    while (!has_stopped(std::chrono::milliseconds(20))) {
      try {
        stop_reading_from_clients(address_.port);
      } catch (const std::system_error& error) {
        spdlog::debug("waiting for idle connections to time out: {}", error.what());
      }
    }
  }

 private:
  // All routing is ours. Only a body's reader has to come through the library's own.
  void install_routes() {
    const std::vector<std::string> paths = post_paths();
    server_.set_pre_routing_handler(
        [this, paths](const httplib::Request& request, httplib::Response& response) {
          ignore_content_negotiation(request);
          if (request.method == "POST" && has_body(request) && std::ranges::count(paths, request.path) > 0) {
            return Handled::Unhandled;
          }
          route(*std::make_shared<Call>(request, response), service_);
          return Handled::Handled;
        });
    for (const std::string& path : paths) {
      server_.Post(path, [this](const httplib::Request& request, httplib::Response& response,
                                const httplib::ContentReader& reader) {
        route(*std::make_shared<Call>(request, response, &reader), service_);
      });
    }
    server_.set_error_handler(httplib::Server::HandlerWithResponse(explain_refusal));
  }

  void bind() {
    // The library's default, SO_REUSEPORT, would let two servers share a port.
    server_.set_socket_options([this](int descriptor) {
      const int on = 1;
      setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
      descriptor_ = descriptor;
    });
    int port = address_.port;
    if (port == 0) {
      port = server_.bind_to_any_port(address_.host);
    } else if (!server_.bind_to_port(address_.host, port)) {
      port = -1;
    }
    if (port < 0) {
      const std::string cause = descriptor_ < 0 ? "no address has that name; choose another with --host"
                                                : explain_bind_error(errno);
      throw std::runtime_error(fmt::format("cannot listen on {}: {}", net::to_string(address_), cause));
    }
    address_.port = static_cast<uint16_t>(port);
    // The library's backlog of 5 would drop a burst of clients.
    ::listen(descriptor_, SOMAXCONN);
  }

  bool has_stopped(std::chrono::milliseconds timeout) const {
    return accepting_.wait_for(timeout) == std::future_status::ready;
  }

  net::Address address_;
  Service service_;
  httplib::Server server_;
  int descriptor_ = -1;
  std::future<void> accepting_;
  std::mutex stop_mutex_;
  bool stopped_ = false;
};

HttpServer::HttpServer(const net::Address& address, size_t queue_depth)
    : listener_(std::make_unique<Listener>(address, queue_depth)) {}

HttpServer::~HttpServer() {
  stop();
}

const net::Address& HttpServer::address() const {
  return listener_->address();
}

void HttpServer::set_startup_status(std::string reason) {
  listener_->service().set_startup_status(std::move(reason));
}

void HttpServer::attach(std::shared_ptr<Engine> engine) {
  listener_->service().attach(std::move(engine));
}

void HttpServer::stop() {
  listener_->stop();
}

}  // namespace bramble
