// Checks a file against the hub's ETag for it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/io/file.h"

struct evp_md_ctx_st;

namespace bramble::hub {

bool is_hex(std::string_view text, size_t digits);

class Checksum {
 public:
  // 64 hex digits are a SHA-256; 40 are git's hash of a small file, which covers the size too.
  // Any other tag matches everything.
  Checksum(std::string etag, std::optional<uint64_t> size);

  bool is_known() const { return context_ != nullptr; }
  void add(std::string_view bytes);
  void add(const File& file, const std::stop_token& stop);
  // Call once, after the last bytes.
  bool matches();

 private:
  std::string etag_;
  std::shared_ptr<evp_md_ctx_st> context_;
};

// Throws ModelError if a stop was asked for.
void throw_if_stopped(const std::stop_token& stop);

}  // namespace bramble::hub
