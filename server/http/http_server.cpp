#include "server/http/http_server.h"

#include <fmt/format.h>
#include <httplib.h>
#include <malloc.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <functional>
#include <future>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "server/http/library_server.h"
#include "server/http/limits.h"

namespace bramble {
namespace {

using Handled = httplib::Server::HandlerResponse;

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
  Listener(net::Address address, size_t queue_depth, AccessRules access, Site site)
      : address_(std::move(address)),
        access_(std::move(access)),
        site_(std::move(site)),
        server_(queue_depth + spare_connections) {
    allow_descriptors_for(queue_depth + spare_connections);
    return_large_blocks_when_freed();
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

  void stop() {
    const std::lock_guard lock(stop_mutex_);
    if (!std::exchange(stopped_, true)) server_.stop();
    while (!has_stopped(std::chrono::milliseconds(20))) server_.stop_reading();
  }

 private:
  std::shared_ptr<Call> make_call(const httplib::Request& request, httplib::Response& response,
                                  const httplib::ContentReader* reader = nullptr) {
    return std::make_shared<Call>(request, response, LibraryServer::connection(), site_.record, reader);
  }

  // For what the library refuses before any route sees it.
  Handled explain_refusal(const httplib::Request& request, httplib::Response& response) {
    if (response.has_header("Content-Type")) return Handled::Unhandled;
    const char* message =
        response.status >= 500 ? "the server could not answer" : "the request is not valid HTTP";
    const HttpError error =
        LibraryServer::connection().take_fault().value_or(HttpError(response.status, message));
    const std::shared_ptr<Call> call = make_call(request, response);
    call->close_afterwards();
    site_.answer_error(*call, error);
    call->note(error.what());  // it quotes nothing of the request
    // The library would add the length to a handled answer, but also compress it and cut it to a Range.
    response.set_header("Content-Length", std::to_string(response.body.size()));
    return Handled::Unhandled;
  }

  // All routing is ours. Only a body's reader has to come through the library's own.
  void install_routes() {
    std::vector<std::string> paths;
    for (const Route& each : site_.routes) {
      if (each.method == "POST") paths.emplace_back(each.path);
    }
    server_.set_pre_routing_handler(
        [this, paths](const httplib::Request& request, httplib::Response& response) {
          if (request.method == "POST" && has_body(request) && std::ranges::count(paths, request.path) > 0) {
            return Handled::Unhandled;
          }
          route(*make_call(request, response), site_, access_);
          return Handled::Handled;
        });
    for (const std::string& path : paths) {
      server_.Post(path, [this](const httplib::Request& request, httplib::Response& response,
                                const httplib::ContentReader& reader) {
        route(*make_call(request, response, &reader), site_, access_);
      });
    }
    server_.set_error_handler(
        httplib::Server::HandlerWithResponse(std::bind_front(&Listener::explain_refusal, this)));
  }

  void bind() {
    // The library's default, SO_REUSEPORT, would let two servers share a port.
    server_.set_socket_options([this](int descriptor) {
      const int on = 1;
      setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
      // Each client's socket inherits it.
      setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &max_unsent_bytes, sizeof max_unsent_bytes);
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
  const AccessRules access_;
  const Site site_;
  LibraryServer server_;
  int descriptor_ = -1;
  std::future<void> accepting_;
  std::mutex stop_mutex_;
  bool stopped_ = false;
};

HttpServer::HttpServer(const net::Address& address, size_t queue_depth, AccessRules access, Site site)
    : listener_(std::make_unique<Listener>(address, queue_depth, std::move(access), std::move(site))) {}

HttpServer::~HttpServer() {
  stop();
}

const net::Address& HttpServer::address() const {
  return listener_->address();
}

void HttpServer::stop() {
  listener_->stop();
}

}  // namespace bramble
