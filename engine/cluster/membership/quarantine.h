// Workers that answer the root but keep a cluster from working, left out for a time that doubles.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "net/address.h"
#include "net/link.h"

namespace bramble {

// Thread-safe.
class Quarantine {
 public:
  explicit Quarantine(net::Clock::duration first_time) : first_time_(first_time) {}

  // The two cannot work together. A worker that cannot work at all is given as both.
  void add(const net::Address& caller, const net::Address& callee, std::string reason,
           net::Clock::time_point now = net::Clock::now());

  // Back to the first time, for when there is no working cluster that a new try would interrupt.
  void shorten();
  // Lets all of them try again now. Returns whether any was left out.
  bool lift();
  // Whether it has been left out lately.
  bool knows(const net::Address& callee) const;

  // As few as will do, each with its reason.
  std::map<net::Address, std::string> left_out(net::Clock::time_point now = net::Clock::now()) const;

 private:
  struct Entry {
    std::string reason;
    net::Clock::duration time{};
    net::Clock::time_point end;
  };

  const net::Clock::duration first_time_;
  mutable std::mutex mutex_;
  std::map<std::pair<net::Address, net::Address>, Entry> entries_;
};

}  // namespace bramble
