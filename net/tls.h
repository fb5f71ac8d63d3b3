// TLS 1.3 with a pre-shared key and no certificates, on a socket that never blocks.
#pragma once

#include <openssl/types.h>

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>

namespace bramble::net {

// The first byte that a TLS caller sends.
constexpr std::byte tls_handshake_record{22};

// Its message says what happened in words that can follow a peer's name and a colon.
class TlsError : public std::runtime_error {
 public:
  explicit TlsError(const std::string& message, int error = 0)
      : std::runtime_error(message), socket_error(error) {}

  int socket_error;  // errno, or 0 if the socket did not fail
};

class TlsKeyMismatch : public TlsError {
 public:
  using TlsError::TlsError;
};

class TlsContext {
 public:
  using Secret = std::array<std::byte, 32>;
  explicit TlsContext(const Secret& secret);

 private:
  friend class TlsStream;
  Secret secret_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_;
};

// Thread-safe. Methods throw TlsError.
class TlsStream {
 public:
  enum class Side { caller, listener };

  TlsStream(const TlsContext& context, int descriptor, Side side);

  // Goes as far as it can. False means: call again once the socket is readable.
  bool shake_hands();
  // After a short count, the next call must begin with the bytes that were left.
  size_t send_some(std::span<const std::byte> bytes, bool more_follows);
  size_t receive_some(std::span<std::byte> bytes);

  // What OpenSSL's callbacks work with.
  struct Socket {
    int descriptor;
    TlsContext::Secret secret;
    int send_flags = 0;
    int error = 0;
    bool closed = false;
  };

 private:
  void check_blocked(int result) const;

  std::mutex mutex_;
  Socket socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

}  // namespace bramble::net
