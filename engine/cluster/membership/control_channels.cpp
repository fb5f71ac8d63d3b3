#include "engine/cluster/membership/control_channels.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "engine/cluster/membership/call.h"

namespace bramble {
namespace {

// How long the workers get to say what they saw. One that is waiting answers within stop_check_interval.
constexpr net::Milliseconds hearing_time{600};
// Four heartbeats. A mesh link may show a cut just before the channel's own limit is up.
constexpr net::Milliseconds telling_silence{2000};
// In which a channel's thread reads what has come while the whole process was suspended.
constexpr net::Milliseconds catching_up_time{100};

// A worker first frees its state.
constexpr net::Milliseconds releasing_time{30'000};

// An answer that the root no longer waits for may come before a notice.
std::optional<Notice> as_notice(const net::Message& message) try {
  return wire::decode<Notice>(message);
} catch (const net::LinkError&) {
  return std::nullopt;
}

}  // namespace

void ControlChannels::connect(const Peer& worker, const net::ClusterKey& key) {
  called_.push_back(worker);
  Answer answer = net::concerning(called_.size(),
                                  [&] { return call_worker(worker, key, {.session = session_}, alarm_); });
  members_.push_back({worker, std::move(answer.info), std::move(answer.channel)});
}

void ControlChannels::renew_infos() {
  size_t rank = 0;
  for (Member& member : members_) {
    net::concerning(++rank, [&] {
      net::Message message = receive_reply(*member.channel, releasing_time);
      for (; const std::optional<Notice> notice = as_notice(message);
           message = receive_reply(*member.channel, releasing_time)) {
        if (notice->kind == Notice::Kind::leaving) leavers_.insert(member.info.id);
      }
      member.info = wire::decode<NodeInfo>(message);
    });
  }
}

std::optional<Notice> ControlChannels::next_notice(const Member& member) try {
  while (const std::optional<net::Message> message = member.channel->receive_within({})) {
    const std::optional<Notice> notice = as_notice(*message);
    if (notice && notice->kind == Notice::Kind::leaving) leavers_.insert(member.info.id);
    if (notice) return notice;
  }
  return std::nullopt;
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

net::Clock::time_point ControlChannels::last_progress() const {
  net::Clock::time_point last;
  for (const Member& member : members_) last = std::max(last, member.channel->last_progress());
  return last;
}

Testimony ControlChannels::hear(const Member& member, net::Clock::time_point asked) {
  using enum Testimony::Kind;
  const net::Channel& channel = *member.channel;
  const auto is_silent = [&] {
    return asked - channel.last_heard() > telling_silence && net::Clock::now() > asked + catching_up_time;
  };
  while (!channel.failure() && !is_silent() && net::Clock::now() < asked + hearing_time) {
    std::this_thread::sleep_for(net::Milliseconds(5));
  }
  const auto failure = channel.failure();
  if (!failure && is_silent()) {
    return {vanished, fmt::format("lost {}: its heartbeats have stopped", channel.peer())};
  }
  if (!failure) return {};
  Testimony testimony{failure->announced ? gave_up : vanished, failure->message};
  while (const std::optional<Notice> notice = next_notice(member)) {
    if (notice->kind == Notice::Kind::leaving || !failure->announced) continue;
    testimony.kind = notice->kind == Notice::Kind::cannot_reach ? cannot_reach
                     : notice->ranks.empty()                    ? bystander
                                                                : lost_peer;
    testimony.others = notice->ranks;
  }
  return testimony;
}

Blame ControlChannels::explain(const net::LinkError& symptom) {
  using enum Testimony::Kind;
  std::vector<Testimony> testimonies(called_.size() + 1);
  testimonies[0].message = symptom.what();
  if (symptom.rank) {
    testimonies[0] = {symptom.is_unreachable ? cannot_reach : lost_peer, symptom.what(), {*symptom.rank}};
  }
  const auto asked = net::Clock::now();
  for (const Member& member : members_) member.channel->announce_failure("the session has failed");
  for (size_t i = 0; i < members_.size(); ++i) testimonies[i + 1] = hear(members_[i], asked);
  const auto has_lapsed = [&](const Member& member) {
    return member.channel->last_lapse() > asked - telling_silence;
  };
  if (std::ranges::any_of(members_, has_lapsed)) {
    return {bystander, "the root was suspended, so its workers left"};
  }
  return assign_blame(testimonies);
}

}  // namespace bramble
