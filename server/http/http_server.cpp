#include "server/http/http_server.h"

#include <fmt/format.h>
#include <httplib.h>
#include <spdlog/spdlog.h>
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

// Otherwise the library would parse `curl -d` bodies as forms, compress answers and cut them to a Range. The
// request is the library's own mutable object.
void ignore_content_negotiation(const httplib::Request& request) {
  auto& changed = const_cast<httplib::Request&>(request);
  changed.headers.erase("Content-Type");
  changed.headers.erase("Accept-Encoding");
  changed.ranges.clear();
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
        server_(queue_depth + spare_connections, [this](const HttpError& fault, httplib::Response& response) {
          refuse({}, response, fault);
        }) {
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

  // For what is refused before any route sees it.
  void refuse(const httplib::Request& request, httplib::Response& response, const HttpError& error) {
    const std::shared_ptr<Call> call = make_call(request, response);
    call->close_afterwards();
    site_.answer_error(*call, error);
    call->note(error.what());  // it quotes nothing of the request
  }

  Handled explain_refusal(const httplib::Request& request, httplib::Response& response) {
    if (response.has_header("Content-Type")) return Handled::Unhandled;
    ignore_content_negotiation(request);
    const char* message =
        response.status >= 500 ? "the server could not answer" : "the request is not valid HTTP";
    refuse(request, response, HttpError(response.status, message));
    return Handled::Handled;
  }

  // All routing is ours. Only a body's reader has to come through the library's own.
  void install_routes() {
    std::vector<std::string> paths;
    for (const Route& each : site_.routes) {
      if (each.method == "POST") paths.emplace_back(each.path);
    }
    server_.set_pre_routing_handler(
        [this, paths](const httplib::Request& request, httplib::Response& response) {
          ignore_content_negotiation(request);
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
