#include "net/connect.h"

#include <fmt/format.h>

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <deque>
#include <utility>

namespace bramble::net {
namespace {

using asio::ip::tcp;

// Long enough for one lost SYN to be sent again.
constexpr Milliseconds connect_timeout{2000};
// Past this many callers that have yet to greet, the oldest is dropped.
constexpr size_t max_callers = 128;

Address to_address(const tcp::endpoint& endpoint) {
  return {endpoint.address().to_string(), endpoint.port()};
}

tcp::resolver::results_type resolve(asio::io_context& io, const Address& address) {
  return tcp::resolver(io).resolve(address.host, std::to_string(address.port),
                                   tcp::resolver::numeric_service);
}

}  // namespace

Connection connect(const Address& address, const std::string& peer, std::span<const std::byte> greeting) {
  try {
    asio::io_context io;
    tcp::socket socket(io);
    asio::error_code result = asio::error::timed_out;
    asio::async_connect(socket, resolve(io, address),
                        [&](const asio::error_code& error, const tcp::endpoint&) { result = error; });
    io.run_for(connect_timeout);
    if (result) throw asio::system_error(result);
    const tcp::endpoint remote = socket.remote_endpoint();
    // Dialling a closed local port again and again can pick that very port as the source.
    if (remote == socket.local_endpoint()) throw asio::system_error(asio::error::connection_refused);
    Connection connection{Link(socket.release(), peer), to_address(remote), remote.address().is_loopback()};
    connection.link.send_all(greeting);
    return connection;
  } catch (const asio::system_error& error) {
    throw LinkError(fmt::format("cannot reach {}: {}", peer, error.code().message()));
  }
}

class Listener::State {
 public:
  State(const Address& address, size_t greeting_size) : greeting_size_(greeting_size) {
    const auto results = resolve(io_, address);
    tcp::endpoint endpoint = *results.begin();
    // "localhost" should answer at 127.0.0.1 even where ::1 is listed first.
    for (const auto& result : results) {
      if (!endpoint.address().is_v4() && result.endpoint().address().is_v4()) endpoint = result.endpoint();
    }
    acceptor_ = tcp::acceptor(io_, endpoint);
    accept_next();
  }

  Address address() const { return to_address(acceptor_.local_endpoint()); }

  std::optional<Arrival> accept(Milliseconds timeout) {
    const auto deadline = Clock::now() + timeout;
    while (arrivals_.empty()) {
      if (io_.run_one_until(deadline) == 0) return std::nullopt;
    }
    Arrival arrival = std::move(arrivals_.front());
    arrivals_.pop_front();
    return arrival;
  }

 private:
  struct Caller {
    tcp::socket socket;
    std::vector<std::byte> greeting;
  };

  void accept_next() {
    acceptor_.async_accept([this](const asio::error_code& error, tcp::socket socket) {
      if (!error) read_greeting(std::move(socket));
      // An error such as running out of descriptors would come back at once.
      pause_.expires_after(error ? stop_check_interval : Milliseconds(0));
      pause_.async_wait([this](const asio::error_code&) { accept_next(); });
    });
  }

  void read_greeting(tcp::socket socket) {
    const auto caller =
        std::make_shared<Caller>(Caller{std::move(socket), std::vector<std::byte>(greeting_size_)});
    callers_.push_back(caller);
    if (callers_.size() > max_callers) {
      asio::error_code ignored;
      std::ignore = callers_.front()->socket.close(ignored);
      callers_.pop_front();
    }
    asio::async_read(
        caller->socket, asio::buffer(caller->greeting), [this, caller](asio::error_code error, size_t) {
          std::erase(callers_, caller);
          if (error) return;
          const tcp::endpoint remote = caller->socket.remote_endpoint(error);
          if (error) return;
          arrivals_.push_back(
              {Link(caller->socket.release(), remote.address().to_string()), std::move(caller->greeting)});
        });
  }

  size_t greeting_size_;
  asio::io_context io_;
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::deque<std::shared_ptr<Caller>> callers_;
  std::deque<Arrival> arrivals_;
};

Listener::Listener(const Address& address, size_t greeting_size) {
  try {
    state_ = std::make_unique<State>(address, greeting_size);
  } catch (const asio::system_error& error) {
    const bool busy = error.code() == asio::error::address_in_use;
    throw std::runtime_error(fmt::format("cannot listen on {}: {}{}", to_string(address),
                                         error.code().message(),
                                         busy ? "; stop what uses it or choose another --port" : ""));
  }
}

Listener::~Listener() = default;

Address Listener::address() const {
  return state_->address();
}

std::optional<Arrival> Listener::accept(Milliseconds timeout) {
  return state_->accept(timeout);
}

}  // namespace bramble::net
