#include "server/commands/client/http_request.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <exception>
#include <memory>
#include <nlohmann/json.hpp>

#include "engine/formats/file.h"
#include "server/openai/json_text.h"

namespace bramble {
namespace {

constexpr long connect_seconds = 10;
constexpr size_t max_answer_bytes = size_t{16} << 20U;

class Exchange {
 public:
  explicit Exchange(const HttpRequest& request) : request_(request) {
    if (!easy_ || !multi_) throw std::runtime_error("libcurl could not be started");
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "bramble");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
    set(CURLOPT_TCP_KEEPALIVE, 1L);  // a reply may be silent for long, but a machine that is off must show
    set(CURLOPT_ERRORBUFFER, failure_.data());
    set(CURLOPT_WRITEFUNCTION, &Exchange::on_bytes);
    set(CURLOPT_WRITEDATA, this);
    choose_proxy();
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      if (const std::string file = environment(variable); !file.empty()) set(CURLOPT_CAINFO, file.c_str());
    }
    if (!request.api_key.empty()) add_header("Authorization: Bearer " + request.api_key);
    if (!request.body.empty()) {
      add_header("Content-Type: application/json");
      set(CURLOPT_POSTFIELDS, request.body.c_str());
    }
    set(CURLOPT_HTTPHEADER, headers_.get());
    curl_multi_add_handle(multi_.get(), easy_.get());
  }

  Exchange(const Exchange&) = delete;
  ~Exchange() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

  std::string run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [&] { curl_multi_wakeup(multi_.get()); });
    int count = 0;
    while (!stop.stop_requested() && curl_multi_perform(multi_.get(), &count) == CURLM_OK && count > 0) {
      curl_multi_poll(multi_.get(), nullptr, 0, 1000, nullptr);
    }
    if (error_) std::rethrow_exception(error_);
    const CURLMsg* end = curl_multi_info_read(multi_.get(), &count);
    if (end == nullptr) throw ConnectionError("the request was stopped");
    if (end->data.result != CURLE_OK) throw ConnectionError(explain(end->data.result));
    if (status() != 200) throw read_api_error(status(), body_);
    return std::move(body_);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void add_header(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  void choose_proxy() {
    std::string direct = environment("no_proxy");
    if (direct.empty()) direct = environment("NO_PROXY");
    direct = !request_.may_use_proxy || direct == "*" ? "*" : "localhost,127.0.0.0/8,::1," + direct;
    set(CURLOPT_NOPROXY, direct.c_str());
  }

  int status() const {
    long code = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  std::string explain(CURLcode result) const {
    long os_error = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_OS_ERRNO, &os_error);
    std::string cause = failure_[0] != 0 ? failure_.data() : curl_easy_strerror(result);
    if (result == CURLE_COULDNT_CONNECT && os_error != 0) {
      cause = std::generic_category().message(static_cast<int>(os_error));
    }
    return fmt::format("{} {}: {}", status() == 0 ? "cannot reach" : "lost the connection to", request_.url,
                       cause);
  }

  // Exceptions must not cross libcurl's C frames.
  static size_t on_bytes(char* data, size_t /*one*/, size_t size, void* context) {
    auto& self = *static_cast<Exchange*>(context);
    try {
      if (self.request_.on_bytes && self.status() == 200) {
        self.request_.on_bytes({data, size});
      } else if (self.body_.append(data, size).size() > max_answer_bytes) {
        throw ConnectionError(fmt::format("the answer of {} is too long", self.request_.url));
      }
      return size;
    } catch (...) {
      self.error_ = std::current_exception();
      return 0;
    }
  }

  const HttpRequest& request_;
  std::array<char, CURL_ERROR_SIZE> failure_{};
  std::string body_;
  std::exception_ptr error_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

std::string fetch(const HttpRequest& request, const std::stop_token& stop) {
  return Exchange(request).run(stop);
}

ApiError read_api_error(int status, std::string_view body) {
  Json error;
  try {
    error = parse_json(body);
  } catch (const ApiError&) {
    error = nullptr;  // a proxy's page, perhaps
  }
  if (error.contains("error")) error = Json(error["error"]);
  const auto text = [&](const char* key) {
    return error.contains(key) && error[key].is_string() ? error[key].get<std::string>() : "";
  };
  std::string message = error.is_string() ? error.get<std::string>() : text("message");
  if (message.empty()) message = fmt::format("the server answered with status {}", status);
  return {status, message, text("param"), text("code")};
}

}  // namespace bramble
