// One model's repository on the Hugging Face hub, or on HF_ENDPOINT. Everything here throws ModelError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/io/http_client.h"
#include "engine/sources/open_model.h"

namespace bramble::hub {

// The hub did not answer or would not show the model, or the cache cannot take it.
class Unavailable : public ModelError {
 public:
  using ModelError::ModelError;
};

struct RemoteFile {
  std::string path;
  std::string etag;
  std::optional<uint64_t> size;
};

// HF_HOME, or its default.
std::filesystem::path hugging_face_home();

class Repository {
 public:
  Repository(std::string name, std::stop_token stop);

  // The first file found pins all later requests to its commit. Until then this is "main".
  const std::string& revision() const { return revision_; }

  std::optional<RemoteFile> find(const std::string& path);
  // Empty if the hub does not list files.
  std::vector<std::string> list();
  // Goes on from TARGET.partial, which becomes `target` once its size and checksum are right.
  void download(const RemoteFile& file, const std::filesystem::path& target,
                const DownloadProgress& on_progress);

 private:
  std::string url_of(const std::string& path) const;
  HttpResponse send(HttpRequest request);
  HttpResponse head_with_retries(const std::string& url);
  // Waits if another attempt could succeed, and throws if not.
  void wait_to_retry(const HttpResponse& response, const std::string& url, int failures) const;
  [[noreturn]] void explain(const HttpResponse& response, const std::string& url) const;

  std::string name_;
  std::string endpoint_;
  std::string token_;
  std::string revision_ = "main";
  std::stop_token stop_;
  HttpClient http_;
  bool has_answered_ = false;
};

}  // namespace bramble::hub
