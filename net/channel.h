// Messages and heartbeats over a link, on a thread of its own, so that a busy peer is told from a lost one.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "net/link.h"

namespace bramble::net {

using Message = std::vector<std::byte>;

constexpr size_t max_message_bytes = 1 << 20;

class Channel {
 public:
  struct Failure {
    std::string message;
    bool announced;  // the peer gave a reason and left; otherwise it died, froze or was cut off
  };

  // `alarm` is stopped when the channel fails. Stopping it elsewhere ends any wait in receive.
  Channel(Link link, std::stop_source alarm);
  ~Channel();

  const std::string& peer() const { return link_.peer(); }

  // These throw LinkError. Messages that arrived before a failure are still delivered.
  void send(const Message& message);
  Message receive();
  // Nothing if no message comes in time.
  std::optional<Message> receive_within(Milliseconds timeout);

  // Tells the peer why this side is about to go, if it still listens.
  void announce_failure(std::string_view reason);
  std::optional<Failure> failure() const;

 private:
  // A frame is a kind, a length and that many bytes.
  enum class Kind : uint32_t { heartbeat = 0x48425242, message, farewell };
  struct Header {
    Kind kind;
    uint32_t size;
  };

  void send_frame(Kind kind, std::span<const std::byte> payload);
  void try_send_frame(Kind kind, std::span<const std::byte> payload);
  void read(std::span<std::byte> bytes);
  Failure read_frames();
  void watch();

  Link link_;
  std::stop_source alarm_;
  Clock::time_point next_heartbeat_;
  std::mutex send_mutex_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Message> inbox_;
  std::optional<Failure> failure_;
  std::jthread watcher_;
};

}  // namespace bramble::net
