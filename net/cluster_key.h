// The secret that a cluster's nodes share.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace bramble::net {

class TlsContext;

// Cheap to copy. A default one is no key, and leaves links in the clear.
class ClusterKey {
 public:
  using Signature = std::array<std::byte, 32>;
  // Whoever records a handshake can try keys against it at leisure.
  static constexpr size_t min_characters = 16;

  ClusterKey() = default;
  // Throws std::invalid_argument, without quoting the text, if it is too short.
  explicit ClusterKey(std::string_view text);

  // 256 random bits, in hexadecimal.
  static std::string generate();

  explicit operator bool() const { return tls_ != nullptr; }
  const std::string& text() const { return text_; }
  const TlsContext& tls() const { return *tls_; }

  // HMAC-SHA-256. `purpose` keeps a signature from serving as any other.
  Signature sign(std::string_view purpose, std::span<const std::byte> bytes) const;

 private:
  std::string text_;
  std::shared_ptr<const TlsContext> tls_;
};

void fill_with_random_bytes(std::span<std::byte> bytes);

}  // namespace bramble::net
