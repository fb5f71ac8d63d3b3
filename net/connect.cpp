#include "net/connect.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "net/tls.h"

namespace bramble::net {
namespace {

using asio::ip::tcp;

// Of callers that have yet to greet.
constexpr size_t max_callers = 128;
constexpr Milliseconds greeting_timeout{10'000};

Address to_address(const tcp::endpoint& endpoint) {
  asio::ip::address host = endpoint.address();
  if (host.is_v6() && host.to_v6().is_v4_mapped()) host = make_address_v4(asio::ip::v4_mapped, host.to_v6());
  return {host.to_string(), endpoint.port()};
}

tcp::resolver::results_type look_up(asio::io_context& io, const Address& address) {
  return tcp::resolver(io).resolve(address.host, std::to_string(address.port),
                                   tcp::resolver::numeric_service);
}

std::string unreachable(const std::string& peer, std::string_view cause) {
  return fmt::format("cannot reach {}: {}", peer, cause);
}

Link dial(const Address& address, const std::string& peer) {
  asio::io_context io;
  tcp::socket socket(io);
  asio::error_code result = asio::error::timed_out;
  socket.async_connect({asio::ip::make_address(address.host), address.port},
                       [&](const asio::error_code& error) { result = error; });
  io.run_for(connect_timeout);
  if (result) throw asio::system_error(result);
  // Dialling a closed local port again and again can pick that very port as the source.
  if (socket.remote_endpoint() == socket.local_endpoint()) {
    throw asio::system_error(asio::error::connection_refused);
  }
  return {socket.release(), peer};
}

void secure(Link& link, const ClusterKey& key) {
  auto tls = std::make_unique<TlsStream>(key.tls(), link.descriptor(), TlsStream::Side::caller);
  for (const auto deadline = Clock::now() + connect_timeout; !tls->shake_hands();) {
    if (Clock::now() > deadline) throw TlsError("it does not answer");
    link.wait_until_readable(stop_check_interval);
  }
  link.encrypt(std::move(tls));
}

tcp::acceptor listen_on(asio::io_context& io, const Address& address) {
  const auto results = look_up(io, address);
  tcp::endpoint endpoint = *results.begin();
  // "localhost" should answer at 127.0.0.1 even where ::1 is listed first.
  for (const auto& result : results) {
    if (!endpoint.address().is_v4() && result.endpoint().address().is_v4()) endpoint = result.endpoint();
  }
  tcp::acceptor acceptor(io);
  asio::error_code error;
  if (acceptor.open(endpoint.protocol(), error)) {
    if (address.host != "::") throw asio::system_error(error);
    return listen_on(io, {"0.0.0.0", address.port});
  }
  if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
  acceptor.set_option(tcp::acceptor::reuse_address(true));
  acceptor.bind(endpoint);
  acceptor.listen();
  acceptor.native_non_blocking(true);
  return acceptor;
}

}  // namespace

std::vector<Address> resolve(const Address& address, const std::string& peer) try {
  asio::io_context io;
  std::set<Address> addresses;
  for (const auto& result : look_up(io, address)) addresses.insert(to_address(result.endpoint()));
  return {addresses.begin(), addresses.end()};
} catch (const asio::system_error& error) {
  throw LinkError(unreachable(peer, error.code().message()));
}

Link connect(const Address& address, const std::string& peer, const ClusterKey& key,
             std::span<const std::byte> greeting) try {
  Link link = dial(address, peer);
  if (key) secure(link, key);
  link.send_all(greeting);
  return link;
} catch (const asio::system_error& error) {
  throw LinkError(unreachable(peer, error.code().message()));
} catch (const TlsKeyMismatch& error) {
  throw PeerRefused(fmt::format("cannot use {}: {}; give every node the same key", peer, error.what()));
} catch (const TlsError& error) {
  throw LinkError(unreachable(peer, error.what()));
}

struct Listener::Caller {
  Arrival arrival;
  Clock::time_point deadline = Clock::now() + greeting_timeout;
  bool has_spoken = false;
  std::unique_ptr<TlsStream> handshake;
  size_t received = 0;
};

Listener::Listener(const Address& address, size_t greeting_size, ClusterKey key)
    : greeting_size_(greeting_size), key_(std::move(key)) {
  try {
    asio::io_context io;
    tcp::acceptor acceptor = listen_on(io, address);
    address_ = to_address(acceptor.local_endpoint());
    socket_ = Link(acceptor.release(), "callers");
  } catch (const asio::system_error& error) {
    const bool busy = error.code() == asio::error::address_in_use;
    throw std::runtime_error(fmt::format("cannot listen on {}: {}{}", to_string(address),
                                         error.code().message(),
                                         busy ? "; stop what uses it or choose another --port" : ""));
  }
}

Listener::~Listener() = default;

std::optional<Arrival> Listener::accept(Milliseconds timeout) {
  for (const auto deadline = Clock::now() + timeout; arrivals_.empty();) {
    const auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return std::nullopt;
    std::vector<pollfd> waits{{socket_.descriptor(), POLLIN, 0}};
    for (const Caller& caller : callers_) waits.push_back({caller.arrival.link.descriptor(), POLLIN, 0});
    poll(waits.data(), waits.size(), static_cast<int>(left.count()));
    auto wait = waits.begin();
    for (auto caller = callers_.begin(); caller != callers_.end();) {
      const bool done = (++wait)->revents != 0 && advance(*caller);
      caller = done || Clock::now() > caller->deadline ? callers_.erase(caller) : std::next(caller);
    }
    if (waits[0].revents != 0) admit_caller();
  }
  Arrival arrival = std::move(arrivals_.front());
  arrivals_.pop_front();
  return arrival;
}

void Listener::admit_caller() {
  tcp::endpoint remote;
  auto size = static_cast<socklen_t>(remote.capacity());
  const int descriptor = accept4(socket_.descriptor(), remote.data(), &size, SOCK_CLOEXEC);
  if (descriptor < 0) {
    // An error such as running out of descriptors would come back at once.
    if (errno != EAGAIN && errno != ECONNABORTED) std::this_thread::sleep_for(stop_check_interval);
    return;
  }
  callers_.push_back({{Link(descriptor, to_address(remote).host), std::vector<std::byte>(greeting_size_)}});
  if (callers_.size() <= max_callers) return;

  // The host with the most callers loses its oldest, so a crowd of strangers pushes out only its own.
  std::map<std::string, size_t> counts;
  for (const Caller& caller : callers_) ++counts[caller.arrival.link.peer()];
  callers_.erase(std::ranges::max_element(
      callers_, {}, [&](const Caller& caller) { return counts[caller.arrival.link.peer()]; }));
}

// Returns whether the caller has arrived or is gone.
bool Listener::advance(Caller& caller) try {
  auto& [link, greeting, holds_key] = caller.arrival;
  if (!std::exchange(caller.has_spoken, true)) {
    std::byte first{};
    if (recv(link.descriptor(), &first, 1, MSG_PEEK | MSG_DONTWAIT) != 1) return true;
    if (first == tls_handshake_record && !key_) {
      // Any answer that is not TLS tells the caller so. Closing with its words unread would lose ours.
      std::array<std::byte, 4096> hello;
      link.receive_some(hello);
      link.send_some(std::as_bytes(std::span("no cluster key")));
      return true;
    }
    if (first == tls_handshake_record) {
      caller.handshake =
          std::make_unique<TlsStream>(key_.tls(), link.descriptor(), TlsStream::Side::listener);
    }
  }
  if (caller.handshake) {
    if (!caller.handshake->shake_hands()) return false;
    link.encrypt(std::move(caller.handshake));
    holds_key = true;
  }
  caller.received += link.receive_some(std::span(greeting).subspan(caller.received));
  if (caller.received < greeting.size()) return false;
  arrivals_.push_back(std::move(caller.arrival));
  return true;
} catch (const std::runtime_error&) {
  return true;
}

}  // namespace bramble::net
