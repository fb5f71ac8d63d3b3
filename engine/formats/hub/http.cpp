#include "engine/formats/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>
#include <utility>

#include "engine/formats/file.h"
#include "engine/formats/model_description.h"

namespace bramble::hub {
namespace {

constexpr long connect_seconds = 15;
constexpr long stall_seconds = 30;

struct Transfer {
  CURL* curl;
  const BodySink& sink;
  const std::stop_token& stop;
  Response response;
  std::exception_ptr error;
};

size_t on_header(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) transfer.response.headers.clear();
  curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  const size_t colon = line.find(':');
  const size_t first = line.find_first_not_of(" \t\r\n", colon + 1);
  if (colon == std::string_view::npos || first == std::string_view::npos) return size;
  std::string name(line.substr(0, colon));
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  transfer.response.headers[name] = line.substr(first, line.find_last_not_of(" \t\r\n") + 1 - first);
  return size;
}

// Exceptions must not cross libcurl's C frames.
size_t on_body(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    if (transfer.response.status / 100 == 2) transfer.sink(transfer.response, {data, size});
    return size;
  } catch (...) {
    transfer.error = std::current_exception();
    return 0;
  }
}

int on_tick(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<Transfer*>(context)->stop.stop_requested() ? 1 : 0;
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient(std::string token, std::stop_token stop)
    : token_(std::move(token)), stop_(std::move(stop)) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started == CURLE_OK) curl_.reset(curl_easy_init(), curl_easy_cleanup);
  if (!curl_) throw ModelError("libcurl could not be started");
}

Response HttpClient::head(const std::string& url) {
  prepare(url);
  curl_easy_setopt(curl_.get(), CURLOPT_NOBODY, 1L);
  return perform([](const Response&, std::string_view) {});
}

Response HttpClient::get(const std::string& url, uint64_t first_byte, const BodySink& sink) {
  prepare(url);
  curl_easy_setopt(curl_.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_MAXREDIRS, 10L);
  if (first_byte > 0)
    curl_easy_setopt(curl_.get(), CURLOPT_RANGE, (std::to_string(first_byte) + "-").c_str());
  return perform(sink);
}

void HttpClient::prepare(const std::string& url) {
  CURL* curl = curl_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "bramble");
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L * 1024);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connect_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stall_seconds);
  if (!token_.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token_.c_str());
  }
  // The curl program honours these, for networks with their own certificates; the library does not.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    const std::string bundle = environment(variable);
    if (!bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, bundle.c_str());
  }
}

Response HttpClient::perform(const BodySink& sink) {
  CURL* curl = curl_.get();
  Transfer transfer{curl, sink, stop_};
  std::array<char, CURL_ERROR_SIZE> message{};
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, message.data());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_reset(curl);  // forgets the pointers into this frame
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (result != CURLE_OK)
    transfer.response.failure = message[0] != 0 ? message.data() : curl_easy_strerror(result);
  return std::move(transfer.response);
}

}  // namespace bramble::hub
