#include "server/http/connection.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "server/http/limits.h"
#include "server/http/open_connections.h"

namespace bramble {
namespace {

std::string peer_of(int descriptor) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{'-'};  // stays so if the connection is already reset
  if (getpeername(descriptor, address, &size) == 0) {
    getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  }
  return host.data();
}

// The kernel then closes a quiet connection after max_client_silence without an answer.
void probe_when_quiet(int descriptor) {
  const int on = 1;
  const auto seconds = static_cast<int>(client_probe_interval.count());
  const auto probes = static_cast<int>(max_client_silence / client_probe_interval) - 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
  setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
  setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPCNT, &probes, sizeof probes);
  setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

// With bytes under way the kernel sends no such probes, and tries for a quarter of an hour. TCP_USER_TIMEOUT
// would shorten that, but also drop a live client whose buffer is full. Such a client is asked ever more
// rarely, so silence counts only after several tries.
bool has_vanished(int descriptor) {
  constexpr int least_tries = 3;
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         std::chrono::milliseconds(info.tcpi_last_ack_recv) >= max_client_silence &&
         std::max(info.tcpi_retransmits, info.tcpi_probes) >= least_tries;
}

HttpError headers_too_large(const std::string& cause) {
  return {431, cause, "headers_too_large"};
}

HttpError too_slow(const std::string& cause) {
  return {408, cause, "too_slow"};
}

HttpError below_minimum_rate(std::string_view what) {
  return too_slow(fmt::format("{} at less than {} KiB/s", what, min_bytes_per_second >> 10));
}

}  // namespace

HttpError body_too_large() {
  return {413, fmt::format("the body is larger than {} MiB", max_body_bytes >> 20), "body_too_large"};
}

Connection::Connection(int descriptor, OpenConnections& open)
    : descriptor_(descriptor), open_(open), client_(peer_of(descriptor)) {
  probe_when_quiet(descriptor_);
  open_.add(*this);
}

Connection::~Connection() {
  open_.release_body(budgeted_bytes_);
  shutdown(descriptor_, SHUT_WR);
  // The library closes at once, which resets a client that is still sending, and so loses it the answer.
  const Clock::time_point deadline = Clock::now() + linger_time;
  do {
    patience_ = deadline - Clock::now();
  } while (is_closing_ && receive());
  open_.remove(*this);
  close(descriptor_);
}

bool Connection::await_request() {
  open_.release_body(budgeted_bytes_);
  request_ = Progress();
  patience_ = max_idle_time;
  do {
    // Some clients end a body with a blank line, which the library would take for a request.
    unread_.remove_prefix(std::min(unread_.find_first_not_of("\r\n"), unread_.size()));
  } while (!is_closing_ && unread_.empty() && receive());
  patience_ = max_client_delay;
  return !is_closing_ && !unread_.empty();
}

ssize_t Connection::read(char* data, size_t size) {
  if (is_closing_) return 0;
  if (unread_.empty() && !receive()) {
    explain_silence();
    return 0;
  }
  const size_t count = unread_.copy(data, request_.is_in_body ? size : 1);
  unread_.remove_prefix(count);
  request_.is_in_body ? count_body_bytes(count) : count_head_byte(*data);
  return static_cast<ssize_t>(count);
}

ssize_t Connection::write(const char* data, size_t size) {
  for (std::string_view rest(data, size); !rest.empty();) {
    const ssize_t sent = send(descriptor_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<size_t>(sent));
      credit(static_cast<size_t>(sent));
    } else if (errno != EAGAIN && errno != EINTR) {
      return -1;
    } else if (!wait_for(POLLOUT)) {
      fail(below_minimum_rate("the client read the answer"));
      return -1;
    }
  }
  return static_cast<ssize_t>(size);
}

bool Connection::is_closed() const {
  pollfd watch{.fd = descriptor_, .events = POLLRDHUP};
  return poll(&watch, 1, 0) > 0 || has_vanished(descriptor_);
}

void Connection::evict() {
  is_evicted_ = true;
  awaited_since_ = Clock::time_point::max();
  stop_reading();
}

void Connection::stop_reading() const {
  shutdown(descriptor_, SHUT_RD);
}

// Fills the buffer anew. False if the stream has ended, or the server will wait no longer.
bool Connection::receive() {
  while (!is_evicted_) {
    awaited_since_ = request_.start;
    const bool is_ready = wait_for(POLLIN);
    awaited_since_ = Clock::time_point::max();
    if (!is_ready) break;
    const ssize_t count = recv(descriptor_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (count > 0) {
      unread_ = {buffer_.data(), static_cast<size_t>(count)};
      if (request_.is_in_body) credit(unread_.size());
      return true;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) break;
  }
  return false;
}

void Connection::explain_silence() {
  if (is_evicted_) {
    fail(too_slow("the request was still arriving when the server ran out of connections"));
  } else if (patience_ <= Clock::duration::zero()) {
    fail(request_.is_in_body
             ? below_minimum_rate("the body arrived")
             : too_slow(fmt::format("the headers took over {} seconds", max_client_delay.count())));
  } else if (!request_.is_in_body) {
    // As at a shutdown. The library would answer 400, after which no client tries again.
    shutdown(descriptor_, SHUT_WR);
  }
}

// Only time spent here counts against the client. The library's timeouts begin anew with each byte.
bool Connection::wait_for(short events) {
  while (patience_ > Clock::duration::zero()) {
    pollfd watch{.fd = descriptor_, .events = events};
    const Clock::time_point start = Clock::now();
    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(patience_);
    const int ready = poll(&watch, 1, static_cast<int>(timeout.count()));
    patience_ -= Clock::now() - start;
    if (ready > 0) return true;
  }
  return false;
}

// Bytes moved earn patience back, but none can be saved up.
void Connection::credit(size_t bytes) {
  const std::chrono::microseconds earned(bytes * 1'000'000 / min_bytes_per_second);
  patience_ = std::min<Clock::duration>(patience_ + earned, max_client_delay);
}

// Releases 0.11 and 0.18 keep any number of lines of any length, and wait on for an end that never comes.
void Connection::count_head_byte(char byte) {
  constexpr char tls_handshake = 0x16;
  if (++request_.head_bytes == 1 && byte == tls_handshake) {
    return fail({400, "this server speaks plain HTTP, not HTTPS"});
  }
  const char before = std::exchange(request_.last_byte, byte);
  if (byte != '\n') {
    if (++request_.line_bytes == max_line_bytes) {
      return fail(request_.lines == 0 ? HttpError(414, "the URL is too long")
                                      : headers_too_large(fmt::format("a header is larger than {} KiB",
                                                                      max_line_bytes >> 10)));
    }
  } else if (before != '\r') {
    return fail({400, "lines must end in CR LF"});
  } else if (std::exchange(request_.line_bytes, 0) == 1) {
    request_.is_in_body = true;
    patience_ = max_client_delay;
    return;
  } else if (request_.lines++ > max_headers) {
    return fail(headers_too_large(fmt::format("there are over {} headers", max_headers)));
  }
  if (request_.head_bytes == max_head_bytes) {
    fail(headers_too_large(fmt::format("the headers are larger than {} KiB", max_head_bytes >> 10)));
  }
}

// Counts bytes as they are on the wire, since the library buffers a chunk's size line without limit.
void Connection::count_body_bytes(size_t bytes) {
  request_.body_bytes += bytes;
  if (request_.body_bytes > 2 * max_body_bytes) {
    fail(body_too_large());
  } else if (request_.body_bytes > small_body_bytes && !open_.grow_body(budgeted_bytes_, bytes)) {
    fail({429, "too many large requests are open; try again shortly", "server_busy"});
  }
}

void Connection::fail(HttpError fault) {
  fault_ = std::move(fault);
  is_closing_ = true;
}

}  // namespace bramble
