#include "server/http/call.h"

#include <fmt/format.h>
#include <httplib.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "server/http/connection.h"
#include "server/http/limits.h"
#include "server/http/quote.h"

namespace bramble {
namespace {

uint64_t declared_length(const httplib::Request& request) {
  return std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10);
}

// Leaves out the query, where some clients put a key, and any line that did not parse.
std::string summary_of(const httplib::Request& request, const Connection& connection) {
  return fmt::format("{} {}", connection.client(),
                     quote_briefly(request.path.empty() ? "-" : request.method + " " + request.path));
}

}  // namespace

bool has_body(const httplib::Request& request) {
  return declared_length(request) > 0 || request.has_header("Transfer-Encoding");
}

bool AnswerStream::write(std::string_view text) {
  // The library takes an empty write for the end.
  if (!text.empty() && !is_broken_) {
    is_broken_ = !sink_.write(text.data(), text.size());
    last_write_ = Clock::now();
  }
  return !is_broken_;
}

Call::Call(const httplib::Request& request, httplib::Response& response, Connection& connection,
           const CallRecorder& record, const httplib::ContentReader* reader)
    : request_(request),
      response_(response),
      connection_(connection),
      record_(record),
      reader_(reader),
      summary_(summary_of(request, connection)),
      must_close_(has_body(request)) {}

Call::~Call() {
  if (const std::optional<HttpError> fault = connection_.take_fault()) note(fault->what());
  const double seconds = elapsed_seconds();
  record_(route_, status_, seconds);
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
    throw HttpError(415, "a compressed body is not supported; send it without Content-Encoding");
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
  if (const std::optional<HttpError> fault = connection_.take_fault()) throw HttpError(*fault);
  if (!complete) throw HttpError(400, "the body was cut short, or its chunks are malformed");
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

void Call::fail(int status, std::string json) {
  if (status == 429 || status == 503) set_header("Retry-After", "1");
  if (status == 401) set_header("WWW-Authenticate", "Bearer");
  begin_answer(status);
  set_header("Content-Type", "application/json");
  response_.body = std::move(json);
}

void Call::answer_with_stream(const char* content_type, std::function<void(AnswerStream&)> produce) {
  auto provider = [self = shared_from_this(), produce = std::move(produce)](size_t, httplib::DataSink& sink) {
    AnswerStream stream(sink);
    try {
      produce(stream);
    } catch (const std::exception& error) {
      self->note(error.what());
      return false;
    }
    if (!stream.is_broken()) sink.done();
    return !stream.is_broken();
  };
  const bool ends_by_closing = request_.version == "HTTP/1.0";
  if (ends_by_closing) close_afterwards();
  begin_answer(200);
  set_header("Cache-Control", "no-cache");
  set_header("X-Accel-Buffering", "no");  // or nginx holds the stream back
  if (ends_by_closing) {
    response_.set_content_provider(content_type, std::move(provider));
  } else {
    response_.set_chunked_content_provider(content_type, std::move(provider));
  }
}

void Call::begin_answer(int status) {
  response_.status = status_ = status;
  if (!must_close_) return;
  set_header("Connection", "close");
  connection_.close_after_answer();
}

double Call::elapsed_seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace bramble
