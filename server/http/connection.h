// A client's socket, with the limits on time and size that cpp-httplib lacks.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "net/address.h"
#include "server/http/http_error.h"

namespace bramble {

class OpenConnections;

// Used by its own thread, unless a member says otherwise.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  // Owns the descriptor, and is among `open` while it lives.
  Connection(int descriptor, OpenConnections& open);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  int descriptor() const { return descriptor_; }
  const net::Address& remote() const { return remote_; }
  const net::Address& local() const { return local_; }

  // Buffers the next request's line and headers. False if none comes, or after a fault.
  bool await_request();
  // Of that request. Returns 0 at the end of the stream, and -1 after a fault.
  ssize_t read(char* data, size_t size);
  bool write(std::string_view data);
  // Whether the client has closed its side. Does not block.
  bool is_closed() const;

  // The limit that the client broke, if that has not been taken yet.
  std::optional<HttpError> take_fault() { return std::exchange(fault_, std::nullopt); }

  // For when the client may still be sending.
  void close_after_answer() { is_closing_ = true; }
  bool is_closing() const { return is_closing_; }

  // These three are for any thread.
  // When the server began to wait for the request, if it is waiting now; else the maximum.
  Clock::time_point awaited_since() const { return awaited_since_; }
  void evict();
  void stop_reading() const;

 private:
  enum class Received { bytes, end, nothing_in_time };

  Received receive();
  bool wait_for(short events);
  void credit(size_t bytes);
  bool count_body_bytes(size_t bytes);
  void release_body();
  bool fail(HttpError fault);
  void linger() const;

  const int descriptor_;
  OpenConnections& open_;
  const net::Address remote_;
  const net::Address local_;

  std::string buffer_;
  size_t consumed_ = 0;  // of the buffer
  size_t head_bytes_ = 0;
  size_t request_bytes_ = 0;  // consumed so far, the head included
  size_t budgeted_bytes_ = 0;
  Clock::duration patience_{};  // how much longer the server will wait for the client
  Clock::time_point request_start_;
  std::atomic<Clock::time_point> awaited_since_ = Clock::time_point::max();
  std::atomic<bool> is_evicted_ = false;
  bool is_closing_ = false;
  std::optional<HttpError> fault_;
};

HttpError body_too_large();

}  // namespace bramble
