#include "server/http/call.h"

#include <fmt/format.h>
#include <httplib.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "server/openai/json_text.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds keep_alive_interval{5};

uint64_t declared_length(const httplib::Request& request) {
  return std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10);
}

ApiError body_too_large() {
  return {413, fmt::format("the body is larger than {} MiB", max_body_bytes >> 20), "", "body_too_large"};
}

std::string summary_of(const httplib::Request& request) {
  return fmt::format("{} {}", request.remote_addr.empty() ? "-" : request.remote_addr,
                     quote_briefly(request.method + " " + request.path));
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

Call::Call(const httplib::Request& request, httplib::Response& response, const httplib::ContentReader* reader)
    : request_(request),
      response_(response),
      reader_(reader),
      summary_(summary_of(request)),
      must_close_(has_body(request)) {}

Call::~Call() {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  spdlog::log(routine_ ? spdlog::level::debug : spdlog::level::info, "{} {} {:.3f} s{}{}", summary_, status_,
              elapsed.count(), outcome_.empty() ? "" : ", ", outcome_);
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
  bool too_large = false;
  const bool complete = (*reader_)([&](const char* data, size_t size) {
    too_large = body.size() + size > max_body_bytes;
    if (!too_large) body.append(data, size);
    return !too_large;
  });
  if (too_large) throw body_too_large();
  if (!complete) throw ApiError(400, "the body was cut short, or did not arrive in time");
  must_close_ = false;
  return body;
}

void Call::set_header(const std::string& name, const std::string& value) {
  response_.set_header(name, value);
}

void Call::answer(std::string body, const char* content_type) {
  send(200, std::move(body), content_type);
}

void Call::answer_not_modified() {
  response_.status = status_ = 304;
}

void Call::fail(const ApiError& error) {
  if (error.is_transient()) set_header("Retry-After", "1");
  if (error.status() == 500) set_header("x-should-retry", "false");
  note_error(error);
  send(error.status(), error.to_json(), "application/json");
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
  response_.status = status_ = 200;
  set_header("Cache-Control", "no-cache");
  set_header("X-Accel-Buffering", "no");  // or nginx holds the events back
  if (request_.version == "HTTP/1.0") {
    response_.set_content_provider("text/event-stream", std::move(provider));
  } else {
    response_.set_chunked_content_provider("text/event-stream", std::move(provider));
  }
}

void Call::send(int status, std::string body, const char* content_type) {
  response_.status = status_ = status;
  if (!must_close_) {
    response_.set_content(body, content_type);
    return;
  }
  // The header only advises the client. A provider that fails is the one way to make the library close.
  set_header("Connection", "close");
  const size_t size = body.size();
  response_.set_content_provider(
      size, content_type,
      [client = socket(), body = std::move(body)](size_t, size_t, httplib::DataSink& sink) {
        if (sink.write(body.data(), body.size())) client.linger();
        return false;
      });
}

// The message of a 4xx may quote the request.
void Call::note_error(const ApiError& error) {
  note(error.status() >= 499 ? error.what() : error.code().empty() ? error.param() : error.code());
}

const ClientSocket& Call::socket() {
  if (!socket_) socket_.emplace(request_.remote_addr, request_.remote_port, request_.local_port);
  return *socket_;
}

}  // namespace bramble
