#include "server/http/client_socket.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <optional>
#include <vector>

namespace bramble {
namespace {

constexpr std::chrono::seconds linger_time{2};

struct Endpoint {
  std::string host;
  int port = 0;
};

int to_int(std::string_view digits) {
  int number = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

// `query` is getsockname or getpeername.
std::optional<Endpoint> endpoint_of(int descriptor, int (*query)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (query(descriptor, address, &size) != 0) return std::nullopt;
  if (storage.ss_family != AF_INET && storage.ss_family != AF_INET6) return std::nullopt;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return std::nullopt;
  }
  return Endpoint{host.data(), to_int(port.data())};
}

std::vector<int> sockets_on(int local_port) {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = to_int(entry.path().filename().native());
    const std::optional<Endpoint> local = endpoint_of(descriptor, getsockname);
    if (local && local->port == local_port) descriptors.push_back(descriptor);
  }
  return descriptors;
}

}  // namespace

ClientSocket::ClientSocket(const std::string& remote_host, int remote_port, int local_port) {
  for (const int descriptor : sockets_on(local_port)) {
    const std::optional<Endpoint> remote = endpoint_of(descriptor, getpeername);
    if (remote && remote->port == remote_port && remote->host == remote_host) descriptor_ = descriptor;
  }
}

bool ClientSocket::is_closed() const {
  pollfd watch{.fd = descriptor_, .events = POLLRDHUP};
  return descriptor_ < 0 || poll(&watch, 1, 0) > 0;
}

void ClientSocket::linger() const {
  if (descriptor_ < 0) return;
  shutdown(descriptor_, SHUT_WR);
  std::array<char, 65536> discarded{};
  const auto deadline = std::chrono::steady_clock::now() + linger_time;
  while (std::chrono::steady_clock::now() < deadline) {
    pollfd watch{.fd = descriptor_, .events = POLLIN};
    if (poll(&watch, 1, 100) > 0 && recv(descriptor_, discarded.data(), discarded.size(), 0) <= 0) return;
  }
}

void stop_reading_from_clients(uint16_t local_port) {
  for (const int descriptor : sockets_on(local_port)) shutdown(descriptor, SHUT_RD);
}

}  // namespace bramble
