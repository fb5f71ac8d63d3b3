#include "server/http/connection.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "server/http/limits.h"
#include "server/http/open_connections.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds linger_time{2};
constexpr size_t receive_bytes = size_t{16} << 10;
// Or the kernel would queue megabytes for a slow reader, and hide how fast it reads.
constexpr int max_unsent_bytes = 64 << 10;

// `query` is getsockname or getpeername.
net::Address endpoint_of(int descriptor, int (*query)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (query(descriptor, address, &size) != 0 ||
      getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {"-", 0};  // already reset
  }
  return {host.data(), static_cast<uint16_t>(std::stoi(port.data()))};
}

HttpError headers_too_large(const std::string& cause) {
  return {431, cause, "headers_too_large"};
}

HttpError too_slow(const std::string& cause) {
  return {408, cause, "too_slow"};
}

HttpError too_slow_for_a_crowd() {
  return too_slow("the request was still arriving when the server ran out of connections");
}

std::string below_minimum_rate(std::string_view what) {
  return fmt::format("{} at less than {} KiB/s", what, min_bytes_per_second >> 10);
}

// The size of the request line and headers that `text` starts with, or 0 if more is to come. Throws
// HttpError.
size_t measure_head(std::string_view text) {
  constexpr char tls_handshake = 0x16;
  if (text.starts_with(tls_handshake)) throw HttpError(400, "this server speaks plain HTTP, not HTTPS");
  for (size_t start = 0, line = 0;; ++line) {
    const size_t newline = text.find('\n', start);
    const size_t end = newline == std::string_view::npos ? text.size() : newline + 1;
    if (end - start > max_line_bytes) {
      if (line == 0) throw HttpError(414, "the URL is too long");
      throw headers_too_large(fmt::format("a header is larger than {} KiB", max_line_bytes >> 10));
    }
    if (end > max_head_bytes) {
      throw headers_too_large(fmt::format("the headers are larger than {} KiB", max_head_bytes >> 10));
    }
    if (newline == std::string_view::npos) return 0;
    if (!text.substr(start, end - start).ends_with("\r\n")) throw HttpError(400, "lines must end in CR LF");
    if (end - start == 2) return end;
    if (line > max_headers) throw headers_too_large(fmt::format("there are over {} headers", max_headers));
    start = end;
  }
}

}  // namespace

HttpError body_too_large() {
  return {413, fmt::format("the body is larger than {} MiB", max_body_bytes >> 20), "body_too_large"};
}

Connection::Connection(int descriptor, OpenConnections& open)
    : descriptor_(descriptor),
      open_(open),
      remote_(endpoint_of(descriptor, getpeername)),
      local_(endpoint_of(descriptor, getsockname)) {
  setsockopt(descriptor_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &max_unsent_bytes, sizeof max_unsent_bytes);
  open_.add(*this);
}

Connection::~Connection() {
  release_body();
  shutdown(descriptor_, SHUT_WR);
  if (is_closing_ && !is_evicted_) linger();
  open_.remove(*this);
  close(descriptor_);
}

bool Connection::await_request() {
  release_body();
  buffer_.erase(0, std::exchange(consumed_, 0));
  request_bytes_ = 0;
  request_start_ = Clock::now();
  patience_ = max_idle_time;
  for (bool has_begun = false;;) {
    buffer_.erase(0, buffer_.find_first_not_of("\r\n"));  // some clients end a body with a blank line
    if (!buffer_.empty() && !std::exchange(has_begun, true)) patience_ = max_client_delay;
    try {
      head_bytes_ = measure_head(buffer_);
    } catch (const HttpError& error) {
      return fail(error);
    }
    if (head_bytes_ > 0) break;
    const Received received = receive();
    if (received == Received::bytes) continue;
    if (has_begun && is_evicted_) return fail(too_slow_for_a_crowd());
    if (!has_begun || received == Received::end) return false;
    return fail(too_slow(fmt::format("the headers took over {} seconds", max_client_delay.count())));
  }
  patience_ = max_client_delay;
  return true;
}

ssize_t Connection::read(char* data, size_t size) {
  if (consumed_ == buffer_.size()) {
    buffer_.clear();
    consumed_ = 0;
    const Received received = receive();
    if (received == Received::end && !is_evicted_) return 0;
    if (received != Received::bytes) {
      fail(is_evicted_ ? too_slow_for_a_crowd() : too_slow(below_minimum_rate("the body arrived")));
      return -1;
    }
    credit(buffer_.size());
  }
  const size_t count = buffer_.copy(data, size, consumed_);
  consumed_ += count;
  return count_body_bytes(count) ? static_cast<ssize_t>(count) : -1;
}

bool Connection::write(std::string_view data) {
  while (!data.empty()) {
    const ssize_t sent = send(descriptor_, data.data(), data.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      data.remove_prefix(static_cast<size_t>(sent));
      credit(static_cast<size_t>(sent));
    } else if (errno != EAGAIN && errno != EINTR) {
      return false;
    } else if (!wait_for(POLLOUT)) {
      return fail(too_slow(below_minimum_rate("the client read the answer")));
    }
  }
  return true;
}

bool Connection::is_closed() const {
  pollfd watch{.fd = descriptor_, .events = POLLRDHUP};
  return poll(&watch, 1, 0) > 0;
}

void Connection::evict() {
  is_evicted_ = true;
  awaited_since_ = Clock::time_point::max();
  stop_reading();
}

void Connection::stop_reading() const {
  shutdown(descriptor_, SHUT_RD);
}

Connection::Received Connection::receive() {
  std::array<char, receive_bytes> bytes;  // NOLINT(*-member-init): recv fills it
  while (!is_evicted_) {
    awaited_since_ = request_start_;
    const bool is_ready = wait_for(POLLIN);
    awaited_since_ = Clock::time_point::max();
    if (!is_ready) return Received::nothing_in_time;
    const ssize_t count = recv(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count > 0) {
      buffer_.append(bytes.data(), static_cast<size_t>(count));
      return Received::bytes;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) break;
  }
  return Received::end;
}

// Only time spent here counts against the client. False once the patience is used up.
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

// Counts bytes as they are on the wire, since the library buffers a chunk's size line without limit.
bool Connection::count_body_bytes(size_t bytes) {
  request_bytes_ += bytes;
  if (request_bytes_ <= head_bytes_ + small_body_bytes) return true;
  if (request_bytes_ > 2 * max_body_bytes) return fail(body_too_large());
  if (open_.grow_body(budgeted_bytes_, bytes)) return true;
  return fail({429, "too many large requests are in hand; try again shortly", "server_busy"});
}

void Connection::release_body() {
  if (budgeted_bytes_ > 0) open_.release_body(budgeted_bytes_);
}

bool Connection::fail(HttpError fault) {
  fault_ = std::move(fault);
  is_closing_ = true;
  return false;
}

// Discards what the client still sends, briefly. Closing with unread data would reset the connection, and the
// client would lose the answer.
void Connection::linger() const {
  std::array<char, receive_bytes> discarded{};
  const Clock::time_point deadline = Clock::now() + linger_time;
  while (Clock::now() < deadline) {
    pollfd watch{.fd = descriptor_, .events = POLLIN};
    if (poll(&watch, 1, 100) > 0 && recv(descriptor_, discarded.data(), discarded.size(), 0) <= 0) return;
  }
}

}  // namespace bramble
