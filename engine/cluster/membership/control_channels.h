// The root's control channels to its workers for one session: who they are and whether they are still there.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <vector>

#include "engine/cluster/protocol.h"
#include "net/cluster_key.h"

namespace bramble {

// Methods throw net::LinkError, which explain turns into the cause.
class ControlChannels {
 public:
  struct Member {
    Peer peer;
    NodeInfo info;
    std::unique_ptr<net::Channel> channel;
  };

  struct Fault {
    std::string message;
    std::optional<net::Address> worker;       // at fault, if that is known
    std::optional<net::Address> unreachable;  // another, which that one could not dial
  };

  explicit ControlChannels(SessionId session) : session_(session) {}

  void connect(const Peer& worker, const net::ClusterKey& key);

  SessionId session() const { return session_; }
  // In rank order, from rank 1.
  const std::vector<Member>& members() const { return members_; }

  // Raised when any worker is lost; it ends every wait of the session.
  std::stop_source alarm() const { return alarm_; }

  // Once they have their assignments: the ids of those that have asked to leave, and the first of them.
  const std::set<uint64_t>& leavers();
  const Member* find_leaver();

  // Names the worker at fault. `symptom`, the error that the root met, may only be a consequence.
  Fault explain(const std::string& symptom);

 private:
  std::optional<Notice> next_notice(const Member& member);

  SessionId session_;
  std::stop_source alarm_;
  std::vector<Peer> called_;  // the members, and one whose call failed
  std::vector<Member> members_;
  std::set<uint64_t> leavers_;
};

}  // namespace bramble
