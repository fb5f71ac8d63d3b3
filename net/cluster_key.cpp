#include "net/cluster_key.h"

#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <stdexcept>

#include "net/tls.h"

namespace bramble::net {

ClusterKey::ClusterKey(std::string_view text) : text_(text) {
  if (text.size() < min_characters) {
    throw std::invalid_argument(
        fmt::format("a cluster key needs at least {} characters, and this has {}; 'bramble keygen' makes one",
                    min_characters, text.size()));
  }
  tls_ = std::make_shared<TlsContext>(sign("tls", {}));
}

std::string ClusterKey::generate() {
  Signature bytes;
  fill_with_random_bytes(bytes);
  std::string text;
  for (const std::byte byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned>(byte));
  return text;
}

ClusterKey::Signature ClusterKey::sign(std::string_view purpose, std::span<const std::byte> bytes) const {
  std::string message = fmt::format("bramble {}\n", purpose);
  for (const std::byte byte : bytes) message += static_cast<char>(byte);
  Signature signature;
  if (HMAC(EVP_sha256(), text_.data(), static_cast<int>(text_.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(),
           reinterpret_cast<unsigned char*>(signature.data()), nullptr) == nullptr) {
    throw std::runtime_error("OpenSSL cannot compute HMAC-SHA-256");
  }
  return signature;
}

void fill_with_random_bytes(std::span<std::byte> bytes) {
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) != 1) {
    throw std::runtime_error("OpenSSL has no source of random numbers");
  }
}

}  // namespace bramble::net
