// The root's control channels to its workers for one session: who they are and whether they are still there.
#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "engine/cluster/protocol.h"

namespace bramble {

class Roster {
 public:
  struct Member {
    Peer peer;
    NodeInfo info;
    bool loopback = false;
    std::unique_ptr<net::Channel> channel;
  };

  Roster();

  // Throws net::LinkError if a worker is not there or is busy, and std::runtime_error if it refuses for good.
  void enlist(const std::vector<net::Address>& workers);

  uint64_t session() const { return session_; }
  // In rank order, from rank 1.
  const std::vector<Member>& members() const { return members_; }

  // Raised when any worker is lost; it ends every wait of the session.
  std::stop_source alarm() const { return alarm_; }

  // Names the worker at fault. `symptom`, the error that the root met, may only be a consequence.
  std::string explain(const std::string& symptom) const;

 private:
  uint64_t session_;
  std::stop_source alarm_;
  std::vector<Member> members_;
};

}  // namespace bramble
