#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/auxv.h>
#include <sys/socket.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace bramble::net {
namespace {

constexpr unsigned char identity[] = {'b', 'r', 'a', 'm', 'b', 'l', 'e'};

void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL cannot set up TLS 1.3");
}

// A Pi 5 has them. On a Pi 4, ChaCha20 is several times faster.
bool has_aes_instructions() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("aes");
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_AES) != 0;
#else
  return false;
#endif
}

TlsStream::Socket& socket_of(BIO* bio) {
  return *static_cast<TlsStream::Socket*>(BIO_get_data(bio));
}

SSL_SESSION* new_session(SSL* ssl) {
  constexpr unsigned char aes_128_gcm[] = {0x13, 0x01};  // stands for any cipher that uses SHA-256
  const TlsContext::Secret& secret = socket_of(SSL_get_rbio(ssl)).secret;
  SSL_SESSION* session = SSL_SESSION_new();
  if (session != nullptr &&
      SSL_SESSION_set1_master_key(session, reinterpret_cast<const unsigned char*>(secret.data()),
                                  secret.size()) == 1 &&
      SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, aes_128_gcm)) == 1 &&
      SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
    return session;
  }
  SSL_SESSION_free(session);
  return nullptr;
}

int offer_key(SSL* ssl, const EVP_MD* /*digest*/, const unsigned char** id, size_t* id_size,
              SSL_SESSION** session) {
  *id = identity;
  *id_size = sizeof identity;
  return (*session = new_session(ssl)) != nullptr ? 1 : 0;
}

int find_key(SSL* ssl, const unsigned char* /*id*/, size_t /*id_size*/, SSL_SESSION** session) {
  return (*session = new_session(ssl)) != nullptr ? 1 : 0;
}

int outcome(BIO* bio, ptrdiff_t result, int direction) {
  BIO_clear_retry_flags(bio);
  if (result == 0) socket_of(bio).closed = true;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
    BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
  } else if (result < 0) {
    socket_of(bio).error = errno;
  }
  return static_cast<int>(result);
}

// OpenSSL's own socket methods would block, and raise SIGPIPE.
const BIO_METHOD* socket_methods() {
  static const BIO_METHOD* const methods = [] {
    BIO_METHOD* table = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "bramble link");
    require(table != nullptr);
    BIO_meth_set_write(table, [](BIO* bio, const char* bytes, int count) {
      const TlsStream::Socket& socket = socket_of(bio);
      const int flags = MSG_DONTWAIT | MSG_NOSIGNAL | socket.send_flags;
      return outcome(bio, send(socket.descriptor, bytes, count, flags), BIO_FLAGS_WRITE);
    });
    BIO_meth_set_read(table, [](BIO* bio, char* bytes, int count) {
      return outcome(bio, recv(socket_of(bio).descriptor, bytes, count, MSG_DONTWAIT), BIO_FLAGS_READ);
    });
    BIO_meth_set_ctrl(table,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return table;
  }();
  return methods;
}

}  // namespace

TlsContext::TlsContext(const Secret& secret)
    : secret_(secret), context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  require(context != nullptr && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1);
  require(SSL_CTX_set_ciphersuites(
              context, has_aes_instructions() ? "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256"
                                              : "TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256") == 1);
  // Together these pick ChaCha20 if either side prefers it.
  SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_psk_use_session_callback(context, offer_key);
  SSL_CTX_set_psk_find_session_callback(context, find_key);
}

TlsStream::TlsStream(const TlsContext& context, int descriptor, Side side)
    : socket_{descriptor, context.secret_}, ssl_(SSL_new(context.context_.get()), SSL_free) {
  require(ssl_ != nullptr);
  BIO* bio = BIO_new(socket_methods());
  require(bio != nullptr);
  BIO_set_data(bio, &socket_);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
  side == Side::caller ? SSL_set_connect_state(ssl_.get()) : SSL_set_accept_state(ssl_.get());
}

bool TlsStream::shake_hands() {
  const std::lock_guard lock(mutex_);
  ERR_clear_error();
  const int result = SSL_do_handshake(ssl_.get());
  // A server can also finish the handshake with a certificate, which proves nothing here.
  if (result == 1 && SSL_session_reused(ssl_.get()) == 1) return true;
  if (result == 1 || SSL_get_error(ssl_.get(), result) == SSL_ERROR_SSL) {
    if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER) {
      throw TlsKeyMismatch("it has no cluster key");
    }
    if (!socket_.closed && socket_.error == 0) throw TlsKeyMismatch("it has another cluster key");
  }
  check_blocked(result);
  return false;
}

size_t TlsStream::send_some(std::span<const std::byte> bytes, bool more_follows) {
  const std::lock_guard lock(mutex_);
  socket_.send_flags = more_follows ? MSG_MORE : 0;
  size_t sent = 0;
  // Each write ends with its record.
  for (size_t count = 0; sent < bytes.size(); sent += count) {
    ERR_clear_error();
    if (SSL_write_ex(ssl_.get(), &bytes[sent], bytes.size() - sent, &count) == 1) continue;
    check_blocked(0);
    break;
  }
  return sent;
}

size_t TlsStream::receive_some(std::span<std::byte> bytes) {
  const std::lock_guard lock(mutex_);
  size_t received = 0;
  for (size_t count = 0; received < bytes.size(); received += count) {
    ERR_clear_error();
    if (SSL_read_ex(ssl_.get(), &bytes[received], bytes.size() - received, &count) == 1) continue;
    if (received == 0) check_blocked(0);  // else the next call finds the fault
    break;
  }
  return received;
}

// Returns only if the failed call merely has to wait.
void TlsStream::check_blocked(int result) const {
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return;
  if (socket_.error != 0) throw TlsError(std::generic_category().message(socket_.error), socket_.error);
  if (socket_.closed || error == SSL_ERROR_ZERO_RETURN) throw TlsError("it closed the connection");
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  throw TlsError(std::string("TLS failed: ") + (reason != nullptr ? reason : "unknown cause"));
}

}  // namespace bramble::net
