#include "engine/cluster/membership/control_channels.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "engine/cluster/membership/call.h"

namespace bramble {
namespace {

// How long the channels get to learn of a loss that a mesh link showed first.
constexpr net::Milliseconds settling_time{100};

bool names(const std::string& message, const Peer& worker) {
  return message.find(worker.name + ":") != std::string::npos ||
         message.find(worker.name + " ") != std::string::npos;
}

}  // namespace

void ControlChannels::connect(const Peer& worker, const net::ClusterKey& key) {
  called_.push_back(worker);
  Answer answer = call_worker(worker, key, {.session = session_}, alarm_);
  members_.push_back({worker, std::move(answer.info), std::move(answer.channel)});
}

std::optional<Notice> ControlChannels::next_notice(const Member& member) try {
  const std::optional<net::Message> message = member.channel->receive_within({});
  if (!message) return std::nullopt;
  const auto notice = wire::decode<Notice>(*message);
  if (notice.kind == Notice::Kind::leaving) leavers_.insert(member.info.id);
  return notice;
} catch (const net::LinkError&) {
  return std::nullopt;
}

const std::set<uint64_t>& ControlChannels::leavers() {
  for (const Member& member : members_) next_notice(member);
  return leavers_;
}

const ControlChannels::Member* ControlChannels::find_leaver() {
  const std::set<uint64_t>& ids = leavers();
  const auto found =
      std::ranges::find_if(members_, [&](const Member& one) { return ids.contains(one.info.id); });
  return found == members_.end() ? nullptr : &*found;
}

ControlChannels::Fault ControlChannels::explain(const std::string& symptom) {
  std::this_thread::sleep_for(settling_time);
  // When one worker goes, the others leave too, saying that they lost it. So the causes rank by directness.
  enum Directness { none, hearsay, own_fault, unreachable, vanished };
  Directness best = none;
  Fault fault{symptom};
  for (const Peer& worker : called_) {
    if (names(symptom, worker)) fault.worker = worker.address;
  }
  for (const Member& member : members_) {
    const auto failure = member.channel->failure();
    if (!failure) continue;
    Fault own{failure->message, member.peer.address};
    Directness directness = own_fault;
    while (const auto notice = next_notice(member)) {
      if (notice->kind == Notice::Kind::lost_peer && directness == own_fault) directness = hearsay;
      if (notice->kind == Notice::Kind::cannot_reach && notice->rank - 1 < members_.size()) {
        own.unreachable = members_[notice->rank - 1].peer.address;
        directness = unreachable;
      }
    }
    if (!failure->announced) directness = vanished;
    if (directness == vanished && best == vanished) fault.message += "; " + own.message;
    if (directness > best) fault = std::move(own);
    best = std::max(best, directness);
  }
  return fault;
}

}  // namespace bramble
