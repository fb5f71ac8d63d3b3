// A download in progress: TARGET.partial, with the checksum of what it holds so far.
#pragma once

#include <cstdint>
#include <filesystem>
#include <stop_token>
#include <string_view>

#include "engine/io/file.h"
#include "engine/sources/hub/checksum.h"
#include "engine/sources/hub/repository.h"

namespace bramble::hub {

class PartialFile {
 public:
  // Keeps what an earlier run left. Refuses a file that the disk has no room for.
  PartialFile(RemoteFile remote, std::filesystem::path target, const std::stop_token& stop);

  uint64_t size() const { return size_; }
  void append(std::string_view bytes);
  void restart();
  // Gives the file its final name if its checksum is right; empties it if not.
  bool finish();

 private:
  RemoteFile remote_;
  std::filesystem::path target_;
  Descriptor descriptor_;
  Checksum checksum_;
  uint64_t size_ = 0;
};

}  // namespace bramble::hub
