#include "engine/sources/hub/repository.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <utility>

#include "engine/cpu/sleep.h"
#include "engine/io/checked_json.h"
#include "engine/io/parsing.h"
#include "engine/sources/hub/partial_file.h"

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

std::string find_token() {
  std::string token = environment("HF_TOKEN");
  if (token.empty()) token = environment("HUGGING_FACE_HUB_TOKEN");
  fs::path path = environment("HF_TOKEN_PATH");
  if (path.empty()) path = hugging_face_home() / "token";
  if (token.empty() && is_file(path)) token = read_whole_file(path);
  // Drops line ends and a byte-order mark, which must not reach a header.
  std::erase_if(token, [](unsigned char letter) { return letter <= ' ' || letter > '~'; });
  return token;
}

std::string percent_encode(std::string_view path) {
  std::string encoded;
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain =
        std::isalnum(byte) != 0 || std::string_view("/-._~").find(letter) != std::string_view::npos;
    encoded += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

// The number that follows `prefix`, wherever that is in `text`.
std::optional<uint64_t> number_after(std::string_view text, std::string_view prefix = "") {
  const size_t start = text.find(prefix);
  if (start == std::string_view::npos) return std::nullopt;
  uint64_t number = 0;
  const auto result = std::from_chars(text.data() + start + prefix.size(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

bool is_transient(const HttpResponse& response) {
  return !response.failure.empty() || response.status == 408 || response.status == 429 ||
         response.status >= 500;
}

bool is_redirect_within_hub(const HttpResponse& response) {
  const std::string location = response.header("location");
  return response.status / 100 == 3 && location.starts_with('/') && !location.starts_with("//");
}

// Large files redirect to a CDN; the X-Linked headers describe what lies there.
RemoteFile describe(const std::string& path, const HttpResponse& response) {
  RemoteFile file{path, response.header("x-linked-etag"), number_after(response.header("x-linked-size"))};
  if (file.etag.empty()) file.etag = response.header("etag");
  if (file.etag.starts_with("W/")) file.etag.erase(0, 2);
  std::erase(file.etag, '"');
  if (!file.size && response.status == 200) file.size = number_after(response.header("content-length"));
  return file;
}

std::string next_page(const HttpResponse& response) {
  const std::string links = response.header("link");
  const size_t end = links.find(">; rel=\"next\"");
  const size_t start = links.rfind('<', end);
  if (end == std::string::npos || start == std::string::npos) return "";
  return links.substr(start + 1, end - start - 1);
}

}  // namespace

fs::path hugging_face_home() {
  if (std::string home = environment("HF_HOME"); !home.empty()) return home;
  const fs::path cache = environment("XDG_CACHE_HOME");
  return (cache.empty() ? fs::path(environment("HOME")) / ".cache" : cache) / "huggingface";
}

Repository::Repository(std::string name, std::stop_token stop)
    : name_(std::move(name)), endpoint_(find_endpoint()), token_(find_token()), stop_(std::move(stop)) {}

std::string Repository::url_of(const std::string& path) const {
  return fmt::format("{}/{}/resolve/{}/{}", endpoint_, name_, revision_, percent_encode(path));
}

void Repository::explain(const HttpResponse& response, const std::string& url) const {
  const std::string code = response.header("x-error-code");
  if (!response.failure.empty()) {
    throw Unavailable(
        fmt::format("cannot download {}: {}; check the network and try again", url, response.failure));
  }
  if (code == "GatedRepo") {
    throw Unavailable(fmt::format(
        "{0} is gated: accept its terms at {1}/{0} and set HF_TOKEN to your access token", name_, endpoint_));
  }
  if (code == "RepoNotFound" || response.status == 401 || response.status == 403) {
    throw Unavailable(fmt::format(
        "{} is not a file or folder here, and {} does not offer it (HTTP {}); check the spelling, "
        "or set HF_TOKEN if the model is private",
        name_, endpoint_, response.status));
  }
  throw Unavailable(fmt::format("cannot download {}: HTTP {}{}{}", url, response.status,
                                code.empty() ? "" : " " + quote(code),
                                is_transient(response) ? "; try again later" : ""));
}

void Repository::wait_to_retry(const HttpResponse& response, const std::string& url, int failures) const {
  throw_if_stopped(stop_);
  const uint64_t seconds = response.status != 429
                               ? 0
                               : number_after(response.header("ratelimit"), "t=")
                                     .value_or(number_after(response.header("retry-after")).value_or(0));
  // A hub that has never answered is most likely out of reach, and a cached copy may be waiting.
  if (!is_transient(response) || !has_answered_ || failures >= max_failures ||
      seconds > longest_wait_seconds) {
    explain(response, url);
  }
  if (seconds > 0) spdlog::warn("the hub limits the rate of requests; waiting {} s", seconds);
  sleep_unless_stopped(std::max(milliseconds(seconds * 1000), milliseconds(100 << failures)), stop_);
  throw_if_stopped(stop_);
}

HttpResponse Repository::send(HttpRequest request) {
  request.token = token_;
  request.follows_redirects = !request.is_head;  // a redirect's own headers describe the file
  request.stall_time = std::chrono::seconds(30);
  return http_.send(request, stop_);
}

HttpResponse Repository::head_with_retries(const std::string& url) {
  for (int failures = 1;; ++failures) {
    HttpResponse response = send({.url = url, .is_head = true});
    has_answered_ = has_answered_ || response.status != 0;
    if (!is_transient(response)) return response;
    wait_to_retry(response, url, failures);
  }
}

std::optional<RemoteFile> Repository::find(const std::string& path) {
  const std::string url = url_of(path);
  const std::string origin = endpoint_.substr(0, endpoint_.find('/', endpoint_.find("//") + 2));
  HttpResponse response = head_with_retries(url);
  for (int hops = 0; is_redirect_within_hub(response); ++hops) {
    if (hops == 10) explain(response, url);
    HttpResponse next = head_with_retries(origin + response.header("location"));
    for (const char* kept : {"x-repo-commit", "x-linked-etag"}) {
      next.headers.emplace(kept, response.header(kept));
    }
    response = std::move(next);
  }
  const std::string code = response.header("x-error-code");
  if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return std::nullopt;
  if (response.status >= 400) explain(response, url);
  if (revision_ == "main") {
    const std::string commit = response.header("x-repo-commit");
    if (!is_hex(commit, 40)) {
      throw Unavailable(
          fmt::format("{} does not answer as a Hugging Face hub does (no X-Repo-Commit); check "
                      "HF_ENDPOINT, and whether the network needs a sign-in",
                      endpoint_));
    }
    revision_ = commit;
  }
  return describe(path, response);
}

std::vector<std::string> Repository::list() {
  std::vector<std::string> files;
  std::string url = fmt::format("{}/api/models/{}/tree/{}?recursive=true", endpoint_, name_, revision_);
  // A page elsewhere would be sent the token.
  for (int page = 0; page < 100 && url.starts_with(endpoint_ + "/"); ++page) {
    try {
      const HttpResponse response = send({.url = url});
      throw_if_stopped(stop_);
      if (response.status / 100 != 2) return {};
      for (const CheckedJson& entry : CheckedJson::parse(response.body).items()) {
        const std::string path = entry["path"].string();
        if (entry["type"].string() == "file" && is_contained_path(path)) files.push_back(path);
      }
      url = next_page(response);
    } catch (const std::invalid_argument&) {
      return {};
    }
  }
  return files;
}

void Repository::download(const RemoteFile& file, const fs::path& target,
                          const DownloadProgress& on_progress) {
  const std::string url = url_of(file.path);  // asked again each time, since the CDN's signed URLs expire
  PartialFile partial(file, target, stop_);
  uint64_t furthest = partial.size();
  for (int failures = 0, mismatches = 0;;) {
    bool started = false;
    const auto receive = [&](int status, std::string_view bytes) {
      if (!std::exchange(started, true) && status != 206) partial.restart();
      partial.append(bytes);
      const bool last = partial.size() == file.size;  // reported once it is verified
      if (on_progress && !last) on_progress(file.path, partial.size(), file.size.value_or(0));
    };
    HttpResponse response{.status = 200};
    if (!file.size) partial.restart();
    if (partial.size() != file.size) {
      response = send({.url = url, .first_byte = partial.size(), .on_bytes = receive});
    }
    if (response.status / 100 == 2 && response.failure.empty()) {
      if (partial.size() < file.size) {
        response.failure = fmt::format("expected {} bytes, found {}", *file.size, partial.size());
      } else if (partial.finish()) {
        break;
      } else if (++mismatches == 2) {
        throw ModelError(fmt::format("{} arrived damaged twice: its checksum is not {}", url, file.etag));
      } else {
        furthest = 0;
        continue;
      }
    }
    failures = partial.size() > furthest ? 0 : failures + 1;
    furthest = std::max(furthest, partial.size());
    wait_to_retry(response, url, failures);
  }
  if (on_progress) on_progress(file.path, partial.size(), partial.size());
}

}  // namespace bramble::hub
