// A TCP connection that knows whom it leads to, so that every failure names the peer.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

namespace bramble::net {

class TlsStream;

// Any failure of the network or of a peer, as opposed to a bug here.
class LinkError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  std::optional<size_t> rank;   // of the peer, where the code that knows it has passed this on
  bool is_unreachable = false;  // the peer does not answer, as opposed to having closed the link
};

// Runs `work`, and notes in a LinkError from it that it concerns this rank.
template <class Work>
auto concerning(size_t rank, const Work& work) {
  try {
    return work();
  } catch (LinkError& error) {
    error.rank = rank;
    throw;
  }
}

// A peer that will never do, as it runs another version or has another key.
class PeerRefused : public LinkError {
 public:
  using LinkError::LinkError;
};

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

// A peer that has not been heard for this long is lost.
constexpr Milliseconds silence_limit{4000};
// How often a blocked thread looks whether it should stop.
constexpr Milliseconds stop_check_interval{200};

class Link {
 public:
  Link();
  // Takes over a connected stream socket.
  Link(int descriptor, std::string peer);
  Link(Link&& other) noexcept;
  Link& operator=(Link&& other) noexcept;
  ~Link();

  int descriptor() const { return descriptor_; }
  const std::string& peer() const { return peer_; }
  void rename(std::string peer) { peer_ = std::move(peer); }

  // From here on all bytes pass through `tls`, which has shaken hands on this socket.
  void encrypt(std::unique_ptr<TlsStream> tls);

  // Neither waits. Each returns how many bytes it moved, or throws LinkError. What a send leaves over must
  // open the next one.
  size_t send_some(std::span<const std::byte> bytes, bool more_follows = false) const;
  size_t receive_some(std::span<std::byte> bytes) const;

  // Throws LinkError if the peer takes nothing for silence_limit.
  void send_all(std::span<const std::byte> bytes) const;
  // Only after receive_some has returned 0, as TLS may hold bytes that the socket no longer shows.
  void wait_until_readable(Milliseconds timeout) const;

  // Throws LinkError if data has gone unacknowledged for silence_limit. A peer that is merely busy still
  // acknowledges, so this tells a cut cable from a slow rank.
  void check_path() const;
  // Whether it is well on the way to that.
  bool is_path_doubtful() const;

  // Ends both directions at once, waking any thread that waits on them.
  void shut_down() const;

  [[noreturn]] void fail(std::string_view cause, bool is_unreachable = false) const;

 private:
  size_t moved(ptrdiff_t result) const;

  int descriptor_ = -1;
  std::string peer_;
  std::unique_ptr<TlsStream> tls_;
};

}  // namespace bramble::net
