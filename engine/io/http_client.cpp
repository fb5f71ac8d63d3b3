#include "engine/io/http_client.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "engine/io/file.h"
#include "engine/io/letter_case.h"

namespace bramble {
namespace {

constexpr long connect_seconds = 15;
constexpr size_t max_body_bytes = size_t{16} << 20U;

std::string hosts_without_proxy(const HttpRequest& request) {
  std::string hosts = environment("no_proxy");
  if (hosts.empty()) hosts = environment("NO_PROXY");
  return !request.may_use_proxy || hosts == "*" ? "*" : "localhost,127.0.0.0/8,::1," + hosts;
}

class Transfer {
 public:
  Transfer(const HttpRequest& request, CURLM* multi) : request_(request), multi_(multi) {
    if (!easy_) throw std::runtime_error("libcurl could not be started");
    set_request();
    set_connection();
    set(CURLOPT_ERRORBUFFER, message_.data());
    set(CURLOPT_HEADERFUNCTION, &Transfer::on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
    set(CURLOPT_WRITEDATA, this);
    curl_multi_add_handle(multi_, easy_.get());
  }

  Transfer(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, easy_.get()); }

  HttpResponse run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [&] { curl_multi_wakeup(multi_); });
    int count = 0;
    while (!stop.stop_requested() && curl_multi_perform(multi_, &count) == CURLM_OK && count > 0) {
      curl_multi_poll(multi_, nullptr, 0, 1000, nullptr);
    }
    if (error_) std::rethrow_exception(error_);
    const CURLMsg* end = curl_multi_info_read(multi_, &count);
    if (end == nullptr) {
      response_.failure = "the request was stopped";
    } else if (end->data.result != CURLE_OK) {
      response_.failure = explain(end->data.result);
    }
    response_.url = text(CURLINFO_EFFECTIVE_URL);
    response_.redirect_url = text(CURLINFO_REDIRECT_URL);
    return std::move(response_);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  int number(CURLINFO name) const {
    long value = 0;
    curl_easy_getinfo(easy_.get(), name, &value);
    return static_cast<int>(value);
  }

  std::string text(CURLINFO name) const {
    const char* value = nullptr;
    curl_easy_getinfo(easy_.get(), name, &value);
    return value == nullptr ? "" : value;
  }

  void set_request() {
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_USERAGENT, "bramble");
    set(CURLOPT_ACCEPT_ENCODING, "identity");
    set(CURLOPT_FOLLOWLOCATION, static_cast<long>(request_.follows_redirects));
    set(CURLOPT_MAXREDIRS, 10L);
    if (request_.is_head) set(CURLOPT_NOBODY, 1L);
    if (request_.first_byte > 0) set(CURLOPT_RANGE, (std::to_string(request_.first_byte) + "-").c_str());
    if (!request_.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request_.token.c_str());
    }
    if (!request_.json.empty()) {
      headers_.reset(curl_slist_append(nullptr, "Content-Type: application/json"));
      set(CURLOPT_HTTPHEADER, headers_.get());
      set(CURLOPT_POSTFIELDS, request_.json.c_str());
    }
  }

  void set_connection() {
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_BUFFERSIZE, 256L * 1024);
    set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request_.timeout.count()));
    set(CURLOPT_LOW_SPEED_LIMIT, request_.stall_time.count() > 0 ? 1L : 0L);
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request_.stall_time.count()));
    set(CURLOPT_TCP_KEEPALIVE, 1L);  // a reply may be silent for long, but a machine that is off must show
    set(CURLOPT_NOPROXY, hosts_without_proxy(request_).c_str());
    // The curl program honours these, for networks with their own certificates; the library does not.
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      if (const std::string file = environment(variable); !file.empty()) set(CURLOPT_CAINFO, file.c_str());
    }
  }

  std::string explain(CURLcode result) const {
    if (response_.body.size() > max_body_bytes) return "the answer is too long";
    const int os_error = number(CURLINFO_OS_ERRNO);
    std::string message = message_[0] != 0 ? message_.data() : curl_easy_strerror(result);
    if (result != CURLE_COULDNT_CONNECT || os_error == 0) return message;
    // curl names the host, which may be a proxy or a redirect's, but not always the cause.
    return message.substr(0, message.find(" after ")) + ": " + std::generic_category().message(os_error);
  }

  static size_t on_header(char* data, size_t /*one*/, size_t size, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    const std::string_view line(data, size);
    if (line.starts_with("HTTP/")) self.response_.headers.clear();
    self.response_.status = self.number(CURLINFO_RESPONSE_CODE);
    const size_t colon = line.find(':');
    const size_t first = line.find_first_not_of(" \t\r\n", colon + 1);
    if (colon == std::string_view::npos || first == std::string_view::npos) return size;
    const std::string name = lower_case(line.substr(0, colon));
    self.response_.headers[name] = line.substr(first, line.find_last_not_of(" \t\r\n") + 1 - first);
    return size;
  }

  // Exceptions must not cross libcurl's C frames.
  static size_t on_bytes(char* data, size_t /*one*/, size_t size, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    try {
      if (!self.request_.on_bytes || self.response_.status / 100 != 2) {
        return self.response_.body.append(data, size).size() <= max_body_bytes ? size : 0;
      }
      self.request_.on_bytes(self.response_.status, {data, size});
      return size;
    } catch (...) {
      self.error_ = std::current_exception();
      return 0;
    }
  }

  const HttpRequest& request_;
  CURLM* multi_;
  HttpResponse response_;
  std::array<char, CURL_ERROR_SIZE> message_{};
  std::exception_ptr error_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started == CURLE_OK) multi_.reset(curl_multi_init(), curl_multi_cleanup);
  if (!multi_) throw std::runtime_error("libcurl could not be started");
}

HttpResponse HttpClient::send(const HttpRequest& request, const std::stop_token& stop) {
  return Transfer(request, multi_.get()).run(stop);
}

}  // namespace bramble
