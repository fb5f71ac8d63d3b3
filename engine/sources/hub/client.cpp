#include "engine/sources/hub/client.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <utility>

#include "engine/cpu/sleep.h"
#include "engine/io/file.h"
#include "engine/io/parsing.h"
#include "engine/io/url.h"
#include "engine/sources/hub/checksum.h"

namespace bramble::hub {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;

constexpr int max_failures = 5;  // in a row, without a byte gained
constexpr uint64_t longest_wait_seconds = 300;

std::string find_endpoint() {
  std::string endpoint = environment("HF_ENDPOINT");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (endpoint.empty()) return "https://huggingface.co";
  if (!endpoint.starts_with("http://") && !endpoint.starts_with("https://")) {
    throw ModelError(
        fmt::format("HF_ENDPOINT must start with https:// or http://, but is {}", quote(endpoint)));
  }
  return endpoint;
}

bool is_transient(const HttpResponse& response) {
  return !response.failure.empty() || response.status == 408 || response.status == 429 ||
         response.status >= 500;
}

// Every reply has a RateLimit header, which is the cause of a 429 only if no requests remain.
uint64_t seconds_to_wait(const HttpResponse& response) {
  if (response.status != 429) return 0;
  const std::string limit = response.header("ratelimit");
  const uint64_t asked = number_after(response.header("retry-after")).value_or(0);
  return number_after(limit, "r=") == 0U ? number_after(limit, "t=").value_or(asked) : asked;
}

// The status, and the hub's own words for it.
std::string status_text(const HttpResponse& response) {
  std::string words = response.header("x-error-message");
  if (words.empty()) words = response.header("x-error-code");
  return fmt::format("HTTP {}{}", response.status, words.empty() ? "" : " " + quote(words));
}

}  // namespace

fs::path hugging_face_home() {
  if (std::string home = environment("HF_HOME"); !home.empty()) return home;
  const fs::path cache = environment("XDG_CACHE_HOME");
  return (cache.empty() ? fs::path(environment("HOME")) / ".cache" : cache) / "huggingface";
}

std::optional<uint64_t> number_after(std::string_view text, std::string_view prefix) {
  const size_t start = text.find(prefix);
  if (start == std::string_view::npos) return std::nullopt;
  uint64_t number = 0;
  const auto result = std::from_chars(text.data() + start + prefix.size(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

Client::Client(std::string repository, std::stop_token stop)
    : repository_(std::move(repository)), endpoint_(find_endpoint()), stop_(std::move(stop)) {
  find_token();
  // Drops line ends and a byte-order mark, which must not reach a header.
  std::erase_if(token_, [](unsigned char letter) { return letter <= ' ' || letter > '~'; });
}

void Client::find_token() {
  for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    token_ = environment(variable);
    token_place_ = variable;
    if (!token_.empty()) return;
  }
  token_place_ = environment("HF_TOKEN_PATH");
  if (token_place_.empty()) token_place_ = hugging_face_home() / "token";
  if (is_file(token_place_)) token_ = read_whole_file(token_place_);
}

bool Client::is_on_hub(const std::string& url) const {
  return origin_of(url) == origin_of(endpoint_);
}

HttpResponse Client::send(HttpRequest request) {
  if (is_on_hub(request.url)) request.token = token_;
  request.follows_redirects = !request.is_head;  // a redirect's own headers describe the file
  request.stall_time = std::chrono::seconds(30);
  HttpResponse response = http_.send(request, stop_);
  has_answered_ = has_answered_ || response.status != 0;
  if (response.status != 401 || request.token.empty() || !is_on_hub(response.url)) return response;

  // An expired token is refused even for a public model.
  request.token.clear();
  HttpResponse anonymous = http_.send(request, stop_);
  if (anonymous.status == 401 || anonymous.status == 403) return response;
  if (!is_transient(anonymous)) {
    spdlog::warn("the hub refused the token in {} ({}); going on without it", token_place_,
                 status_text(response));
    token_.clear();
  }
  return anonymous;
}

HttpResponse Client::send_with_retries(const HttpRequest& request) {
  for (int failures = 1;; ++failures) {
    HttpResponse response = send(request);
    if (!wait_to_retry(response, failures)) return response;
  }
}

bool Client::wait_to_retry(const HttpResponse& response, int failures) const {
  throw_if_stopped(stop_);
  const uint64_t seconds = seconds_to_wait(response);
  // A hub that has never answered is most likely out of reach, and a cached copy may be waiting.
  if (!is_transient(response) || !has_answered_ || failures >= max_failures ||
      seconds > longest_wait_seconds) {
    return false;
  }
  if (seconds > 0) spdlog::warn("the hub limits the rate of requests; waiting {} s", seconds);
  sleep_unless_stopped(std::max(milliseconds(seconds * 1000), milliseconds(100 << failures)), stop_);
  throw_if_stopped(stop_);
  return true;
}

std::optional<std::string> Client::explain_denial(const HttpResponse& response) const {
  const std::string code = response.header("x-error-code");
  const std::string status = status_text(response);
  const bool has_token = !token_.empty();
  if (has_token && response.status == 401) {
    return fmt::format(
        "the hub refused the token in {} ({}), and does not offer {} without one; renew the token{}",
        token_place_, status, repository_,
        code == "GatedRepo" ? "" : ", or check the spelling if the model is public");
  }
  if (code == "GatedRepo") {
    return fmt::format("{0} is gated ({1}): accept its terms at {2}/{0} {3}", repository_, status, endpoint_,
                       has_token ? "with the account of the token in " + token_place_
                                 : "and set HF_TOKEN to your access token");
  }
  if (code == "RepoNotFound" || response.status == 401) {
    return fmt::format(
        "{} is not a file or folder here, and {} does not offer it ({}); check the spelling, or {} if the "
        "model is private",
        repository_, endpoint_, status,
        has_token ? "the permissions of the token in " + token_place_ : "set HF_TOKEN");
  }
  if (response.status != 403) return std::nullopt;
  return fmt::format("{} is not a file or folder here, and {} forbids access to it ({}); {}", repository_,
                     endpoint_, status,
                     has_token ? "the token in " + token_place_ + " was sent" : "no token was sent");
}

std::string Client::explain(const HttpResponse& response, const std::string& url) const {
  const std::string start = fmt::format("cannot download {}: ", url);
  if (!response.failure.empty()) return start + response.failure + "; check the network and try again";
  const std::string status = status_text(response);
  // The rest of that address may hold a signature.
  if (!is_on_hub(response.url)) {
    return fmt::format("{}it leads to {}, which answers {}", start, origin_of(response.url), status);
  }
  if (const std::optional<std::string> denial = explain_denial(response)) return *denial;
  if (response.status == 429) {
    const uint64_t seconds = seconds_to_wait(response);
    return fmt::format("{}the hub limits the rate of requests ({}); try again {}{}", start, status,
                       seconds > 0 ? fmt::format("in {} s", seconds) : "later",
                       token_.empty() ? ", or set HF_TOKEN for a higher limit" : "");
  }
  return start + status + (is_transient(response) ? "; try again later" : "");
}

}  // namespace bramble::hub
