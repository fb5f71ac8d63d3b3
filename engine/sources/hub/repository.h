// One model's repository on the Hugging Face hub, or on HF_ENDPOINT. Everything here throws ModelError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/sources/hub/client.h"
#include "engine/sources/hub/name.h"
#include "engine/sources/open_model.h"

namespace bramble::hub {

struct RemoteFile {
  std::string path;
  std::string etag;
  std::optional<uint64_t> size;
};

struct Listing {
  std::vector<std::string> files;
  std::string failure;  // why the hub gave no list, as some mirrors never do; empty if it gave one
};

class Repository {
 public:
  Repository(const Name& name, const std::stop_token& stop);

  // The first file found pins all later requests to its commit. Until then this is the name's revision.
  const std::string& revision() const { return revision_; }

  std::optional<RemoteFile> find(const std::string& path);
  Listing list();
  // Goes on from TARGET.partial, which becomes `target` once its size and checksum are right.
  void download(const RemoteFile& file, const std::filesystem::path& target,
                const DownloadProgress& on_progress);

 private:
  std::string url_of(const std::string& path) const;
  HttpResponse head(const std::string& url);

  std::string name_;
  std::string revision_;
  bool is_pinned_ = false;
  std::stop_token stop_;
  Client client_;
};

}  // namespace bramble::hub
