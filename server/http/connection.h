// A client's socket, as the stream that cpp-httplib reads and writes. The library's own stream bounds neither
// the size nor the time of a request, and handlers cannot reach it. tests/e2e has a test for each difference.
#pragma once

#include <httplib.h>

#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/http/http_error.h"

namespace bramble {

class OpenConnections;

// Used by its own thread, unless a member says otherwise.
// Which members are virtual depends on the library's release, so none says `override`.
// NOLINTBEGIN(modernize-use-override)
class Connection final : public httplib::Stream {
 public:
  using Clock = std::chrono::steady_clock;

  // Owns the descriptor, and is among `open` while it lives.
  Connection(int descriptor, OpenConnections& open);
  ~Connection();

  const std::string& client() const { return client_; }

  // False if no further request begins.
  bool await_request();
  // The stream ends where the client breaks a limit. The library then refuses the request, and the fault says
  // why.
  ssize_t read(char* data, size_t size);
  ssize_t write(const char* data, size_t size);
  std::optional<HttpError> take_fault() { return std::exchange(fault_, std::nullopt); }

  // Whether the client has closed its side or vanished, which the library cannot tell. Does not block.
  bool is_closed() const;
  // For when the client may still be sending. The library would take an unread body for the next request.
  void close_after_answer() { is_closing_ = true; }

  // These three are for any thread.
  // When the server began to wait for the request, if it is waiting now; else the maximum.
  Clock::time_point awaited_since() const { return awaited_since_; }
  void evict();
  void stop_reading() const;

  // The rest of the library's interface. Reads and writes do their own waiting.
  bool is_readable() const { return true; }
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  time_t duration() const { return 0; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  // Where it is built without poll, the library answers 500 if it sees a descriptor above 1,023.
  socket_t socket() const { return INVALID_SOCKET; }

 private:
  // What the library has read of the current request.
  struct Progress {
    Clock::time_point start = Clock::now();
    size_t head_bytes = 0;
    size_t lines = 0;
    size_t line_bytes = 0;
    char last_byte = 0;
    bool is_in_body = false;
    size_t body_bytes = 0;
  };

  bool receive();
  void explain_silence();
  bool wait_for(short events);
  void credit(size_t bytes);
  void count_head_byte(char byte);
  void count_body_bytes(size_t bytes);
  void fail(HttpError fault);

  const int descriptor_;
  OpenConnections& open_;
  const std::string client_;

  // It outlives a request. The library's buffer does not, and loses a request that follows at once.
  std::array<char, size_t{16} << 10> buffer_{};
  std::string_view unread_;  // of the buffer
  Progress request_;
  size_t budgeted_bytes_ = 0;
  Clock::duration patience_{};  // how much longer the server will wait for the client
  std::atomic<Clock::time_point> awaited_since_ = Clock::time_point::max();
  std::atomic<bool> is_evicted_ = false;
  bool is_closing_ = false;
  std::optional<HttpError> fault_;
};
// NOLINTEND(modernize-use-override)

HttpError body_too_large();

}  // namespace bramble
