// One HTTP request and its answer. Routes see this, and nothing of cpp-httplib.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "engine/generate/event.h"
#include "server/api/openai/api_error.h"

namespace httplib {
class ContentReader;
struct Request;
struct Response;
}  // namespace httplib

namespace bramble {

class Connection;
class Metrics;

// Server-sent events. Once a write fails, the rest are dropped.
class EventStream {
 public:
  explicit EventStream(std::function<bool(const std::string&)> write) : write_(std::move(write)) {}

  // `data` is one line.
  void send(const std::string& data) { write("data: " + data + "\n\n"); }
  void send(const std::string& name, const std::string& data) {
    write("event: " + name + "\ndata: " + data + "\n\n");
  }
  // Sends a comment if nothing has been sent for a while, so that clients and proxies keep waiting.
  void keep_alive();
  bool is_broken() const { return broken_; }

 private:
  void write(const std::string& text);

  std::function<bool(const std::string&)> write_;
  std::chrono::steady_clock::time_point last_write_ = std::chrono::steady_clock::now();
  bool broken_ = false;
};

// Writes the request's log line and metrics when the answer is over. Must be held by a shared_ptr.
class Call : public std::enable_shared_from_this<Call> {
 public:
  // Without a `reader`, any body stays unread.
  Call(const httplib::Request& request, httplib::Response& response, Connection& connection, Metrics& metrics,
       const httplib::ContentReader* reader = nullptr);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  const std::string& method() const;
  const std::string& path() const;
  // Of the request; empty if absent.
  std::string header(const std::string& name) const;
  // Throws ApiError. Call it once.
  std::string read_body();
  bool client_has_left() const;

  void set_header(const std::string& name, const std::string& value);
  void answer(std::string body, const char* content_type = "application/json");
  // These two have no body.
  void answer_no_content() { begin_answer(204); }
  void answer_not_modified() { begin_answer(304); }
  void fail(const ApiError& error);
  // `produce` runs after the route has returned and the headers are sent, or never. If it throws, the error
  // becomes the last event.
  void answer_with_events(std::function<void(EventStream&)> produce);

  // For the metrics: each token as it arrives, and the end of each reply. Replies come one after another.
  void count_token();
  void count_reply(const Finish& finish);
  // `name` must outlive the call.
  void set_route(std::string_view name) { route_ = name; }

  // For the log line; never the client's text.
  void note(std::string outcome) { outcome_ = std::move(outcome); }
  void log_only_when_debugging() { routine_ = true; }
  // Ends the connection after the answer.
  void close_afterwards() { must_close_ = true; }

 private:
  void begin_answer(int status);
  void note_error(const ApiError& error);
  double elapsed_seconds() const;

  const httplib::Request& request_;
  httplib::Response& response_;
  Connection& connection_;
  Metrics& metrics_;
  const httplib::ContentReader* reader_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::string summary_;  // kept apart because the request may die first
  std::string_view route_ = "other";
  bool must_close_;  // an unread body would be taken for the next request
  bool routine_ = false;
  int status_ = 0;
  std::string outcome_;
  bool has_first_token_ = false;
  size_t reply_tokens_ = 0;  // counted of the reply in hand
};

bool has_body(const httplib::Request& request);

}  // namespace bramble
