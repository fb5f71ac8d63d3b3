#include "engine/sources/hub/partial_file.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <utility>

namespace bramble::hub {

namespace fs = std::filesystem;

PartialFile::PartialFile(RemoteFile remote, fs::path target, const std::stop_token& stop)
    : remote_(std::move(remote)),
      target_(std::move(target)),
      descriptor_(target_.string() + ".partial", O_WRONLY | O_CREAT | O_APPEND),
      checksum_(remote_.etag, remote_.size) {
  const File earlier(descriptor_.path());
  if (!remote_.size || earlier.size() > *remote_.size) {
    restart();
  } else {
    size_ = earlier.size();
    checksum_.add(earlier, stop);
  }
  const uint64_t needed = remote_.size.value_or(0) - size_;
  std::error_code unknown;  // the space then reads as the largest number
  if (const uint64_t room = fs::space(descriptor_.path(), unknown).available; needed > room) {
    throw_file_error(target_, fmt::format("it needs {} MB more, and the disk has {} MB free; make room, or "
                                          "choose another disk with --cache-dir",
                                          needed / 1'000'000, room / 1'000'000));
  }
}

void PartialFile::append(std::string_view bytes) {
  if (remote_.size && size_ + bytes.size() > *remote_.size) {
    restart();
    throw_file_error(remote_.path, fmt::format("the hub announced {} bytes and sent more", *remote_.size));
  }
  descriptor_.write(bytes);
  checksum_.add(bytes);
  size_ += bytes.size();
}

void PartialFile::restart() {
  fs::resize_file(descriptor_.path(), 0);
  checksum_ = Checksum(remote_.etag, remote_.size);
  size_ = 0;
}

bool PartialFile::finish() {
  if (!checksum_.matches()) {
    restart();
    return false;
  }
  descriptor_.publish_as(target_);
  return true;
}

}  // namespace bramble::hub
