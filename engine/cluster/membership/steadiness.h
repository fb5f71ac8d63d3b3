// Keeps out a worker that comes and goes, since each of its turns costs a load and the prefix cache.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "net/address.h"
#include "net/link.h"

namespace bramble {

// One loss is free. A worker that is lost again soon after its return must then stay up for twice as long as
// it did. Thread-safe.
class Steadiness {
 public:
  explicit Steadiness(net::Clock::duration least_time) : least_time_(least_time) {}

  void record_loss(const net::Address& worker, net::Clock::time_point now = net::Clock::now());
  // Takes a probe's result: the id of the worker's process, if it answered. Returns for how long the worker
  // must be up in all, if it has not been yet.
  std::optional<net::Clock::duration> record_probe(const net::Address& worker, std::optional<uint64_t> id,
                                                   net::Clock::time_point now = net::Clock::now());
  // Lets all of them in, for when the others cannot do without. Returns whether any was kept out.
  bool waive();

 private:
  struct History {
    std::optional<uint64_t> id;  // while it is up
    net::Clock::time_point up_since;
    net::Clock::duration time_to_prove{};
  };

  const net::Clock::duration least_time_;
  std::mutex mutex_;
  std::map<net::Address, History> lost_;
};

}  // namespace bramble
