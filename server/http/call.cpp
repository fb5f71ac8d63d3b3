#include "server/http/call.h"

#include <fmt/format.h>
#include <httplib.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "server/api/openai/json_text.h"
#include "server/http/connection.h"
#include "server/http/limits.h"
#include "server/http/metrics.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds keep_alive_interval{5};

uint64_t declared_length(const httplib::Request& request) {
  return std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10);
}

// Leaves out the query, where some clients put a key, and any line that did not parse.
std::string summary_of(const httplib::Request& request, const Connection& connection) {
  return fmt::format("{} {}", connection.remote().host,
                     quote_briefly(request.path.empty() ? "-" : request.method + " " + request.path));
}

}  // namespace

bool has_body(const httplib::Request& request) {
  return declared_length(request) > 0 || request.has_header("Transfer-Encoding");
}

void EventStream::keep_alive() {
  if (std::chrono::steady_clock::now() - last_write_ >= keep_alive_interval) write(": ping\n\n");
}

void EventStream::write(const std::string& text) {
  broken_ = broken_ || !write_(text);
  last_write_ = std::chrono::steady_clock::now();
}

Call::Call(const httplib::Request& request, httplib::Response& response, Connection& connection,
           Metrics& metrics, const httplib::ContentReader* reader)
    : request_(request),
      response_(response),
      connection_(connection),
      metrics_(metrics),
      reader_(reader),
      summary_(summary_of(request, connection)),
      must_close_(has_body(request)) {}

Call::~Call() {
  if (const std::optional<ApiError> fault = connection_.take_fault()) note(fault->what());
  const double seconds = elapsed_seconds();
  metrics_.record_request(route_, status_, seconds);
  spdlog::log(routine_ ? spdlog::level::debug : spdlog::level::info, "{} {} {:.3f} s{}{}", summary_, status_,
              seconds, outcome_.empty() ? "" : ", ", outcome_);
}

const std::string& Call::method() const {
  return request_.method;
}

const std::string& Call::path() const {
  return request_.path;
}

std::string Call::header(const std::string& name) const {
  return request_.get_header_value(name);
}

// The library's own limit misses chunked and compressed bodies.
std::string Call::read_body() {
  if (reader_ == nullptr) return "";
  const std::string encoding = request_.get_header_value("Content-Encoding");
  if (!encoding.empty() && encoding != "identity") {
    throw ApiError(415, "a compressed body is not supported; send it without Content-Encoding");
  }
  if (declared_length(request_) > max_body_bytes) throw body_too_large();

  std::string body;
  body.reserve(declared_length(request_));
  bool too_large = false;
  const bool complete = (*reader_)([&](const char* data, size_t size) {
    too_large = body.size() + size > max_body_bytes;
    if (!too_large) body.append(data, size);
    return !too_large;
  });
  if (too_large) throw body_too_large();
  if (const std::optional<ApiError> fault = connection_.take_fault()) throw ApiError(*fault);
  if (!complete) throw ApiError(400, "the body was cut short, or its chunks are malformed");
  must_close_ = false;
  return body;
}

bool Call::client_has_left() const {
  return connection_.is_closed();
}

void Call::set_header(const std::string& name, const std::string& value) {
  response_.set_header(name, value);
}

void Call::answer(std::string body, const char* content_type) {
  begin_answer(200);
  set_header("Content-Type", content_type);
  response_.body = std::move(body);
}

void Call::fail(const ApiError& error) {
  if (error.is_transient()) set_header("Retry-After", "1");
  if (error.status() == 500) set_header("x-should-retry", "false");
  if (error.status() == 401) set_header("WWW-Authenticate", "Bearer");
  note_error(error);
  begin_answer(error.status());
  response_.set_content(error.to_json(), "application/json");
}

void Call::answer_with_events(std::function<void(EventStream&)> produce) {
  // An exception that leaves a provider aborts the process.
  auto provider = [self = shared_from_this(), produce = std::move(produce)](size_t, httplib::DataSink& sink) {
    EventStream events([&](const std::string& text) { return sink.write(text.data(), text.size()); });
    try {
      produce(events);
    } catch (const std::exception& thrown) {
      const ApiError error = to_api_error(thrown);
      self->note_error(error);
      events.send(error.to_json());
    }
    if (!events.is_broken()) sink.done();
    return !events.is_broken();
  };
  const bool ends_by_closing = request_.version == "HTTP/1.0";
  if (ends_by_closing) close_afterwards();
  begin_answer(200);
  set_header("Cache-Control", "no-cache");
  set_header("X-Accel-Buffering", "no");  // or nginx holds the events back
  if (ends_by_closing) {
    response_.set_content_provider("text/event-stream", std::move(provider));
  } else {
    response_.set_chunked_content_provider("text/event-stream", std::move(provider));
  }
}

void Call::count_token() {
  if (!std::exchange(has_first_token_, true)) metrics_.record_first_token(elapsed_seconds());
  ++reply_tokens_;
  metrics_.record_tokens(1);
}

void Call::count_reply(const Finish& finish) {
  while (reply_tokens_ < finish.completion_tokens) count_token();  // those of a stop string never arrive
  reply_tokens_ = 0;
  metrics_.record_reply(finish);
}

void Call::begin_answer(int status) {
  response_.status = status_ = status;
  if (!must_close_) return;
  set_header("Connection", "close");
  connection_.close_after_answer();
}

// A 4xx's message may quote the body or the path, unless it is about the connection or the origin.
void Call::note_error(const ApiError& error) {
  const int status = error.status();
  if (status >= 499 || status == 403 || status == 408 || status == 431 || request_.path.empty()) {
    note(error.what());
  } else {
    note(error.code().empty() ? error.param() : error.code());
  }
}

double Call::elapsed_seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace bramble
