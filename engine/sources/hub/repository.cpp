#include "engine/sources/hub/repository.h"

#include <algorithm>
#include <utility>

#include "engine/io/checked_json.h"
#include "engine/io/parsing.h"
#include "engine/io/url.h"
#include "engine/sources/hub/partial_file.h"

namespace bramble::hub {
namespace {

namespace fs = std::filesystem;

// Large files redirect to a CDN; the X-Linked headers describe what lies there.
RemoteFile describe(const std::string& path, const HttpResponse& response) {
  RemoteFile file{path, response.header("x-linked-etag"), number_after(response.header("x-linked-size"))};
  if (file.etag.empty()) file.etag = response.header("etag");
  if (file.etag.starts_with("W/")) file.etag.erase(0, 2);
  std::erase(file.etag, '"');
  if (!file.size && response.status == 200) file.size = number_after(response.header("content-length"));
  return file;
}

// Behind a mirror the link may name the hub itself, so only its query is of use. Empty after the last page.
std::string next_page_query(const HttpResponse& response) {
  const std::string links = response.header("link");
  const size_t end = links.find(">; rel=\"next\"");
  const size_t start = links.find('?', links.rfind('<', end));
  return end == std::string::npos || start > end ? "" : links.substr(start, end - start);
}

std::string not_a_hub(const std::string& endpoint, std::string_view sign) {
  return fmt::format(
      "{} does not answer as a Hugging Face hub does ({}); check HF_ENDPOINT, and whether the network needs "
      "a "
      "sign-in",
      endpoint, sign);
}

}  // namespace

Repository::Repository(const Name& name, const std::stop_token& stop)
    : name_(name.repository()), revision_(name.revision), stop_(stop), client_(name_, stop) {}

std::string Repository::url_of(const std::string& path) const {
  std::string url = fmt::format("{}/{}/resolve/{}", client_.endpoint(), name_, percent_encode(revision_));
  for (const fs::path& part : fs::path(path)) url += "/" + percent_encode(part.string());
  return url;
}

// A renamed repository and a small file redirect within the hub, and a mirror may redirect to another hub.
// A CDN is never asked, since its ETag is not the file's checksum.
HttpResponse Repository::head(const std::string& url) {
  const auto leads_to_description = [&](const HttpResponse& response) {
    if (response.redirect_url.empty() || !response.header("x-linked-size").empty()) return false;
    return origin_of(response.redirect_url) == origin_of(response.url) ||
           (response.header("x-repo-commit").empty() && response.header("x-linked-etag").empty());
  };
  HttpResponse response = client_.send_with_retries({.url = url, .is_head = true});
  for (int hops = 0; leads_to_description(response); ++hops) {
    if (hops == 10) throw Unavailable(fmt::format("cannot download {}: it redirects without end", url));
    HttpResponse next = client_.send_with_retries({.url = response.redirect_url, .is_head = true});
    for (const char* kept : {"x-repo-commit", "x-linked-etag"}) {
      next.headers.emplace(kept, response.header(kept));
    }
    response = std::move(next);
  }
  return response;
}

std::optional<RemoteFile> Repository::find(const std::string& path) {
  const std::string url = url_of(path);
  const HttpResponse response = head(url);
  const std::string code = response.header("x-error-code");
  if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return std::nullopt;
  if (response.status >= 400 || !response.failure.empty()) throw Unavailable(client_.explain(response, url));
  if (!is_pinned_) {
    const std::string commit = response.header("x-repo-commit");
    if (!is_hex(commit, 40)) throw Unavailable(not_a_hub(client_.endpoint(), "no X-Repo-Commit"));
    revision_ = commit;
    is_pinned_ = true;
  }
  return describe(path, response);
}

Listing Repository::list() {
  const std::string tree =
      fmt::format("{}/api/models/{}/tree/{}", client_.endpoint(), name_, percent_encode(revision_));
  Listing listing;
  std::string query = "?recursive=true";
  for (int page = 0; page < 100 && !query.empty(); ++page) {
    const HttpResponse response = client_.send_with_retries({.url = tree + query});
    if (response.status == 0) throw Unavailable(client_.explain(response, tree));
    if (response.status / 100 != 2 || !response.failure.empty()) {
      return {.failure = client_.explain(response, tree)};
    }
    try {
      for (const CheckedJson& entry : CheckedJson::parse(response.body).items()) {
        const std::string path = entry["path"].string();
        if (entry["type"].string() == "file" && is_contained_path(path)) listing.files.push_back(path);
      }
    } catch (const std::invalid_argument&) {
      return {.failure = not_a_hub(client_.endpoint(), "no list of files")};
    }
    query = next_page_query(response);
  }
  return listing;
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
      response = client_.send({.url = url, .first_byte = partial.size(), .on_bytes = receive});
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
    if (!client_.wait_to_retry(response, failures)) throw Unavailable(client_.explain(response, url));
  }
  if (on_progress) on_progress(file.path, partial.size(), partial.size());
}

}  // namespace bramble::hub
