#include "net/link.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "net/tls.h"

namespace bramble::net {
namespace {

bool wait_for(int descriptor, short events, Milliseconds timeout) {
  pollfd entry{descriptor, events, 0};
  return poll(&entry, 1, static_cast<int>(timeout.count())) != 0;
}

// Zeros for what is no TCP socket.
tcp_info info_of(int descriptor) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

bool means_unreachable(int error) {
  return error == ETIMEDOUT || error == EHOSTUNREACH;
}

}  // namespace

Link::Link() = default;

Link::Link(int descriptor, std::string peer) : descriptor_(descriptor), peer_(std::move(peer)) {
  const auto set = [&](int level, int option, int value) {
    setsockopt(descriptor, level, option, &value, sizeof value);
  };
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // A receive then asks the network card itself, and need not wait for its interrupt. Before Linux 6.4 this
  // takes a privilege, and without that it changes nothing.
  set(SOL_SOCKET, SO_BUSY_POLL, 50);
  // Finds a cut while we only wait to receive, which check_path cannot.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 2);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
}

Link::Link(Link&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      peer_(std::move(other.peer_)),
      tls_(std::move(other.tls_)) {}

Link& Link::operator=(Link&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(peer_, other.peer_);
  std::swap(tls_, other.tls_);
  return *this;
}

Link::~Link() {
  if (descriptor_ >= 0) close(descriptor_);
}

size_t Link::moved(ptrdiff_t result) const {
  if (result >= 0) return static_cast<size_t>(result);
  if (errno == EAGAIN || errno == EINTR) return 0;
  const int error = errno;
  fail(std::generic_category().message(error), means_unreachable(error));
}

void Link::encrypt(std::unique_ptr<TlsStream> tls) {
  tls_ = std::move(tls);
}

size_t Link::send_some(std::span<const std::byte> bytes, bool more_follows) const try {
  if (tls_) return tls_->send_some(bytes, more_follows);
  const int flags = MSG_DONTWAIT | MSG_NOSIGNAL | (more_follows ? MSG_MORE : 0);
  return moved(send(descriptor_, bytes.data(), bytes.size(), flags));
} catch (const TlsError& error) {
  fail(error.what(), means_unreachable(error.socket_error));
}

size_t Link::receive_some(std::span<std::byte> bytes) const try {
  if (tls_) return tls_->receive_some(bytes);
  const ptrdiff_t result = recv(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (result == 0) fail("it closed the connection");
  return moved(result);
} catch (const TlsError& error) {
  fail(error.what(), means_unreachable(error.socket_error));
}

void Link::send_all(std::span<const std::byte> bytes) const {
  while (!(bytes = bytes.subspan(send_some(bytes))).empty()) {
    if (!wait_for(descriptor_, POLLOUT, silence_limit)) fail("it has stopped reading");
  }
}

void Link::wait_until_readable(Milliseconds timeout) const {
  wait_for(descriptor_, POLLIN, timeout);
}

void Link::check_path() const {
  const tcp_info info = info_of(descriptor_);
  if (info.tcpi_retransmits >= 3 && Milliseconds(info.tcpi_last_ack_recv) > silence_limit) {
    fail("the network no longer reaches it", true);
  }
}

bool Link::is_path_doubtful() const {
  return info_of(descriptor_).tcpi_retransmits >= 3;
}

void Link::shut_down() const {
  shutdown(descriptor_, SHUT_RDWR);
}

void Link::fail(std::string_view cause, bool is_unreachable) const {
  LinkError error(fmt::format("lost {}: {}", peer_, cause));
  error.is_unreachable = is_unreachable;
  throw LinkError(error);
}

}  // namespace bramble::net
