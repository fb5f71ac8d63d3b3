// A link between every two ranks, and the collective transfers over them.
//
// Both ends know every size beforehand, so nothing is framed. A slow rank may take long, so a wait ends only
// when a link breaks, when whatever watches the heartbeats raises `stop`, or when no rank makes progress.
#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>
#include <stop_token>
#include <vector>

#include "net/link.h"
#include "net/link_speed.h"
#include "net/pulse.h"
#include "net/rank_clock.h"

namespace bramble::net {

struct Traffic {
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  uint64_t collectives = 0;
  Clock::duration time{};
};

// Ranks of one machine can emulate a slower link. Each message then also bears the time at which it would
// have arrived, and its receiver waits for that.
struct Emulation {
  LinkSpeed link;
  bool has_own_clocks = false;  // see RankClock

  bool operator==(const Emulation&) const = default;
};

// Every method throws LinkError.
class Mesh {
 public:
  // One byte range per rank.
  using Parts = std::span<const std::span<std::byte>>;
  // Does a few microseconds of work while nothing moves. Returns false once it has none left.
  using IdleWork = std::function<bool()>;

  // `links` has an entry per rank; this rank's own is unused.
  Mesh(size_t rank, std::vector<Link> links, std::stop_token stop, Emulation emulation = {});

  // From now on it shows its progress and its waiting there.
  void report_to(Pulse& pulse) { pulse_ = &pulse; }
  // For rank 0, which never waits for an order: gives a wait up once no other rank has advanced for long,
  // by the time that `last_progress` returns.
  void limit_waits(std::function<Clock::time_point()> last_progress) {
    last_progress_ = std::move(last_progress);
  }
  // After a failure: the ranks that no longer acknowledge what this one sends.
  std::vector<size_t> unreachable_ranks() const;

  size_t rank() const { return rank_; }
  size_t size() const { return links_.size(); }
  const RankClock& clock() const { return clock_; }

  // Each rank of `group` sends its part to the others and receives theirs. Between begin and finish, offer
  // sends the start of this rank's part while the rest is still being computed. It does not wait.
  void begin_all_gather(Parts parts, std::span<const size_t> group);
  void offer(size_t ready_bytes);
  void finish(const IdleWork& idle_work = {});

  // Rank 0 receives all other parts.
  void gather(Parts parts);
  // Every other rank receives rank 0's bytes.
  void broadcast(std::span<std::byte> bytes);

  // Returns the room for a message to one peer, which the caller must fill at once. It travels during later
  // calls, so a sender never waits for a peer that is busy.
  std::span<std::byte> post(size_t peer, size_t bytes);
  // Sends as much of what was posted as the sockets take.
  void flush();
  // Receives a posted message from each other rank whose part is not empty.
  void collect(Parts parts, const IdleWork& idle_work = {});
  void collect(size_t peer, std::span<std::byte> bytes);

  // Of all the above.
  const Traffic& traffic() const { return traffic_; }

  // Bulk transfers, which never spin. Different threads may use different peers at once. All that was posted
  // must have gone.
  void send(size_t peer, std::span<const std::byte> bytes) const;
  void receive(size_t peer, std::span<std::byte> bytes) const;

 private:
  // An emulated time of arrival, which follows the payload.
  struct Stamp {
    Clock::time_point time;
    size_t bytes_left = 0;

    std::span<std::byte> rest() { return std::as_writable_bytes(std::span(&time, 1)).last(bytes_left); }
  };

  // What was posted to one peer. It goes before anything else.
  struct Outbox {
    std::vector<std::byte> bytes;
    size_t sent = 0;

    bool is_empty() const { return sent == bytes.size(); }
    size_t send(const Link& link);
  };

  struct Transfer {
    size_t peer;
    const Link* link;
    Outbox* outbox = nullptr;  // null in a bulk transfer
    std::span<const std::byte> outgoing;
    std::span<std::byte> incoming;
    size_t withheld = 0;  // bytes at the end of `outgoing` that are not ready
    Stamp outgoing_stamp;
    Stamp incoming_stamp;

    size_t send();
    size_t receive();
    bool is_pending() const;
    short awaited_events() const;
  };

  template <class Describe>
  void begin(const Describe& describe);
  Clock::time_point emulate_sending(size_t bytes, Clock::time_point now);
  void release(Transfer& transfer, size_t withheld, Clock::time_point now);
  void complete(std::span<Transfer> transfers, std::span<pollfd> waits, Clock::duration spin,
                const IdleWork& idle_work) const;
  void check_quiet_links(std::span<const Transfer> transfers, Clock::duration quiet_time) const;
  void await_emulated_arrival(const IdleWork& idle_work) const;
  void pass_time(const IdleWork& idle_work) const;
  void check_stop() const;

  size_t rank_;
  std::vector<Link> links_;
  std::stop_token stop_;
  LinkSpeed emulated_;
  size_t stamp_bytes_;
  Pulse* pulse_ = nullptr;
  std::function<Clock::time_point()> last_progress_;
  Clock::time_point emulated_wire_free_;  // one wire carries what goes to all peers
  std::vector<Transfer> transfers_;
  std::vector<pollfd> waits_;
  std::vector<Outbox> outboxes_;  // by rank
  size_t own_bytes_ = 0;
  Traffic traffic_;
  // Bulk transfers leave these alone.
  mutable RankClock clock_;
  mutable Clock::time_point last_slow_yield_;
  mutable Clock::time_point crowded_until_;
};

}  // namespace bramble::net
