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
#include "net/pulse.h"

namespace bramble::net {

using Message = std::vector<std::byte>;

constexpr size_t max_message_bytes = 1 << 20;

class Channel {
 public:
  struct Failure {
    std::string message;
    bool announced;  // the peer gave a reason and left; otherwise it died, froze or was cut off
  };

  // `alarm` is stopped when the channel fails. Stopping it elsewhere ends any wait in receive. The
  // heartbeats carry the progress of `pulse`, which must outlive it.
  Channel(Link link, std::stop_source alarm, Pulse* pulse = nullptr);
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

  // When any bytes last came, and when a heartbeat last showed that the peer's work had advanced.
  Clock::time_point last_heard() const { return last_heard_; }
  Clock::time_point last_progress() const { return last_progress_; }
  // When this side last found that its own heartbeats had lapsed, as after its process was suspended.
  Clock::time_point last_lapse() const { return last_lapse_; }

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
  Pulse* pulse_;
  Clock::time_point next_heartbeat_ = Clock::now();
  std::atomic<Clock::time_point> last_lapse_;
  std::atomic<Clock::time_point> last_heard_ = Clock::now();
  std::atomic<Clock::time_point> last_progress_ = Clock::now();
  std::mutex send_mutex_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Message> inbox_;
  std::optional<Failure> failure_;
  std::jthread watcher_;
};

}  // namespace bramble::net
