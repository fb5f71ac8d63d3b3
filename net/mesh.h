// A link between every two ranks, and the collective transfers over them.
//
// Both ends know every size beforehand, so nothing is framed. A wait has no deadline of its own, since a slow
// rank may take long; it ends when a link breaks or when `stop` is raised by whatever watches the heartbeats.
#pragma once

#include <poll.h>

#include <cstdint>
#include <stop_token>
#include <vector>

#include "net/link.h"

namespace bramble::net {

struct Traffic {
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  Clock::duration time{};
};

// Every method throws LinkError.
class Mesh {
 public:
  // One byte range per rank.
  using Parts = std::span<const std::span<std::byte>>;

  // `links` has an entry per rank; this rank's own is unused.
  Mesh(size_t rank, std::vector<Link> links, std::stop_token stop);

  size_t rank() const { return rank_; }
  size_t size() const { return links_.size(); }

  // Every rank sends its part to all and receives all other parts.
  void all_gather(Parts parts);
  // Rank 0 receives all other parts.
  void gather(Parts parts);
  // Every other rank receives its part from rank 0.
  void scatter(Parts parts);
  // Every other rank receives rank 0's bytes.
  void broadcast(std::span<std::byte> bytes);

  // Of the four above.
  const Traffic& traffic() const { return traffic_; }

  // Bulk transfers, which never spin. Different threads may use different peers at once.
  void send(size_t peer, std::span<const std::byte> bytes) const;
  void receive(size_t peer, std::span<std::byte> bytes) const;

 private:
  struct Transfer {
    const Link* link;
    std::span<const std::byte> outgoing;
    std::span<std::byte> incoming;
  };

  template <class Describe>
  void with_each_peer(const Describe& describe);
  void complete(std::span<Transfer> transfers, std::span<pollfd> waits, Clock::duration spin) const;

  size_t rank_;
  std::vector<Link> links_;
  std::stop_token stop_;
  std::vector<Transfer> transfers_;
  std::vector<pollfd> waits_;
  Traffic traffic_;
};

}  // namespace bramble::net
