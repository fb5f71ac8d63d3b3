// One HTTP request and its answer. Routes see this, and nothing of cpp-httplib.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/http/http_error.h"

namespace httplib {
class ContentReader;
class DataSink;
struct Request;
struct Response;
}  // namespace httplib

namespace bramble {

class Connection;

// The body of an answer that is sent as it is made. Once a write fails, the rest are dropped.
class AnswerStream {
 public:
  using Clock = std::chrono::steady_clock;

  explicit AnswerStream(httplib::DataSink& sink) : sink_(sink) {}

  // Returns whether the client has taken everything so far.
  bool write(std::string_view text);
  bool is_broken() const { return is_broken_; }
  // Since the last bytes were sent.
  Clock::duration silence() const { return Clock::now() - last_write_; }

 private:
  httplib::DataSink& sink_;
  Clock::time_point last_write_ = Clock::now();
  bool is_broken_ = false;
};

// Is told of each answer when it is over. `route` is a route's path or "other", never the client's text.
using CallRecorder = std::function<void(std::string_view route, int status, double seconds)>;

// Writes the request's log line when the answer is over. Must be held by a shared_ptr.
class Call : public std::enable_shared_from_this<Call> {
 public:
  // Without a `reader`, any body stays unread.
  Call(const httplib::Request& request, httplib::Response& response, Connection& connection,
       const CallRecorder& record, const httplib::ContentReader* reader = nullptr);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  const std::string& method() const;
  const std::string& path() const;
  // Of the request; empty if absent.
  std::string header(const std::string& name) const;
  // Throws HttpError. Call it once.
  std::string read_body();
  bool client_has_left() const;
  double elapsed_seconds() const;

  void set_header(const std::string& name, const std::string& value);
  void answer(std::string body, const char* content_type = "application/json");
  // These two have no body.
  void answer_no_content() { begin_answer(204); }
  void answer_not_modified() { begin_answer(304); }
  void fail(int status, std::string json);
  // `produce` runs after the route has returned and the headers are sent, or never. If it throws, the answer
  // breaks off.
  void answer_with_stream(const char* content_type, std::function<void(AnswerStream&)> produce);

  // `name` must outlive the call.
  void set_route(std::string_view name) { route_ = name; }

  // For the log line; never the client's text.
  void note(std::string outcome) { outcome_ = std::move(outcome); }
  void log_only_when_debugging() { routine_ = true; }
  // Ends the connection after the answer.
  void close_afterwards() { must_close_ = true; }

 private:
  void begin_answer(int status);

  const httplib::Request& request_;
  httplib::Response& response_;
  Connection& connection_;
  const CallRecorder& record_;
  const httplib::ContentReader* reader_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::string summary_;  // kept apart because the request may die first
  std::string_view route_ = "other";
  bool must_close_;  // an unread body would be taken for the next request
  bool routine_ = false;
  int status_ = 0;
  std::string outcome_;
};

bool has_body(const httplib::Request& request);

}  // namespace bramble
