// The root's control channels to its workers for one session: who they are and whether they are still there.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <vector>

#include "engine/cluster/membership/blame.h"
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

  explicit ControlChannels(SessionId session) : session_(session) {}

  void connect(const Peer& worker, const net::ClusterKey& key);

  SessionId session() const { return session_; }
  // In rank order, from rank 1.
  const std::vector<Member>& members() const { return members_; }

  // Once the workers have been released from a model: takes what they now say of themselves.
  void renew_infos();

  // Raised when any worker is lost; it ends every wait of the session.
  std::stop_source alarm() const { return alarm_; }

  // Once they have their assignments: the ids of those that have asked to leave, and the first of them.
  const std::set<uint64_t>& leavers();
  const Member* find_leaver();

  // When the work of any of them last advanced.
  net::Clock::time_point last_progress() const;

  // Ends the workers' part, and finds the cause of `symptom`, the error that the root met.
  Blame explain(const net::LinkError& symptom);
  // Of a rank in a Blame, which may be one whose call failed.
  const net::Address& address_of(size_t rank) const { return called_[rank - 1].address; }

 private:
  std::optional<Notice> next_notice(const Member& member);
  Testimony hear(const Member& member, net::Clock::time_point asked);

  SessionId session_;
  std::stop_source alarm_;
  std::vector<Peer> called_;  // the members, and one whose call failed
  std::vector<Member> members_;
  std::set<uint64_t> leavers_;
};

}  // namespace bramble
