#include "engine/cluster/membership/speed_probe.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/cluster/membership/call.h"
#include "engine/cluster/planning/forecast.h"

namespace bramble {
namespace {

constexpr net::Milliseconds reply_timeout{30'000};
constexpr size_t link_trial_bytes = 512 << 10;
constexpr size_t most_speed_trials = 3;

// The shortest first.
std::vector<double> echo_seconds(net::Channel& channel, size_t bytes, size_t tries) {
  const net::Message payload(bytes);
  std::vector<double> times(tries);
  for (double& time : times) {
    const auto start = net::Clock::now();
    channel.send(wire::encode(Instruction{Instruction::Kind::echo}));
    channel.send(payload);
    receive_reply(channel, reply_timeout);
    time = std::chrono::duration<double>(net::Clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times;
}

// The rate is the best one, since TCP starts slowly. The delay is the median, since Wi-Fi is seldom at its
// best.
net::LinkSpeed measure_link(net::Channel& channel) {
  const std::vector<double> round_trips = echo_seconds(channel, 0, 31);
  return {link_trial_bytes / std::max(echo_seconds(channel, link_trial_bytes, 4)[0] - round_trips[0], 1e-5),
          round_trips[round_trips.size() / 2] / 2};
}

constexpr std::array speed_figures{&NodeSpeed::decode, &NodeSpeed::cached_decode, &NodeSpeed::prefill,
                                   &NodeSpeed::attention, &NodeSpeed::cache_bytes};
constexpr std::array gpu_figures{&NodeSpeed::gpu_decode, &NodeSpeed::gpu_prefill, &NodeSpeed::gpu_attention};

void keep_best(NodeSpeed& best, const NodeSpeed& trial) {
  const auto keep = [&](double NodeSpeed::* figure) { best.*figure = std::max(best.*figure, trial.*figure); };
  std::ranges::for_each(speed_figures, keep);
  std::ranges::for_each(gpu_figures, keep);
}

NodeSpeed receive_speed(net::Channel& channel) {
  const auto speed = wire::decode<NodeSpeed>(receive_reply(channel, reply_timeout));
  const auto is_possible = [&](double NodeSpeed::* figure) {
    return speed.*figure >= 1 && speed.*figure < 1e18;
  };
  const auto is_zero = [&](double NodeSpeed::* figure) { return speed.*figure == 0; };
  if (!std::ranges::all_of(speed_figures, is_possible) ||
      !(std::ranges::all_of(gpu_figures, is_possible) || std::ranges::all_of(gpu_figures, is_zero))) {
    throw net::LinkError(channel.peer() + " reported an impossible speed");
  }
  return speed;
}

}  // namespace

NodeFacts measure_spare(const Peer& worker, const net::ClusterKey& key, uint64_t root_id, WeightType type) {
  // Session 0 gives way to any real one.
  const Answer answer = call_worker(worker, key, {.session = {root_id, 0}}, {});
  NodeFacts facts{worker.name, answer.info, {}, measure_link(*answer.channel)};
  answer.channel->send(wire::encode(Instruction{Instruction::Kind::measure_speed, type}));
  facts.speed = receive_speed(*answer.channel);
  return facts;
}

void SpeedProbe::measure_newcomers(const ControlChannels& channels, Compute& compute, WeightType type) {
  std::map<uint64_t, Measured> all = measured_;
  const auto for_each_newcomer = [&](const auto& work) {
    size_t rank = 0;
    for (const ControlChannels::Member& member : channels.members()) {
      ++rank;
      if (measured_.contains(member.info.id)) continue;
      const net::Pulse::Wait waiting(compute.pool.pulse());
      net::concerning(rank, [&] { work(*member.channel, all[member.info.id]); });
    }
  };
  // Links in turn, as they share the root's cable; speeds at once, as nodes may share a machine.
  for_each_newcomer([](net::Channel& channel, Measured& node) { node.link = measure_link(channel); });
  // A node that seems slower may only have been disturbed.
  for (size_t trial = 0; trial < most_speed_trials && (trial == 0 || has_slow_newcomer(all)); ++trial) {
    for_each_newcomer([&](net::Channel& channel, Measured& /*node*/) {
      channel.send(wire::encode(Instruction{Instruction::Kind::measure_speed, type}));
    });
    if (!measured_.contains(compute.id)) keep_best(all[compute.id].speed, compute.measure_speed(type));
    for_each_newcomer(
        [](net::Channel& channel, Measured& node) { keep_best(node.speed, receive_speed(channel)); });
  }
  measured_ = std::move(all);
}

bool SpeedProbe::has_slow_newcomer(const std::map<uint64_t, Measured>& nodes) const {
  return std::ranges::any_of(std::array{&NodeSpeed::decode, &NodeSpeed::prefill}, [&](const auto phase) {
    const auto speed_of = [&](const auto& node) { return node.second.speed.*phase; };
    const double enough = (1 - speed_tolerance) * speed_of(*std::ranges::max_element(nodes, {}, speed_of));
    return std::ranges::any_of(
        nodes, [&](const auto& node) { return !measured_.contains(node.first) && speed_of(node) < enough; });
  });
}

std::vector<NodeFacts> SpeedProbe::facts(const ControlChannels& channels, Compute& compute,
                                         std::optional<WeightType> type) {
  std::vector<NodeFacts> nodes{{"the root", compute.describe()}};
  for (const ControlChannels::Member& member : channels.members()) {
    nodes.push_back({member.peer.name, member.info});
  }
  if (!type) return nodes;
  measured_.swap(at_other_types_[std::exchange(type_, *type)]);
  measured_.swap(at_other_types_[type_]);
  measure_newcomers(channels, compute, *type);
  for (NodeFacts& node : nodes) {
    node.speed = measured_.at(node.info.id).speed;
    node.link = measured_.at(node.info.id).link;
    node.pace = measured_.at(node.info.id).pace;
  }
  // Every measurement crossed the root's own link, so that is at least as good as the best.
  const auto workers = std::span(nodes).subspan(1);
  if (!workers.empty()) {
    nodes[0].link =
        std::ranges::max(workers, {}, [](const NodeFacts& node) { return node.link.bytes_per_second; }).link;
  }
  return nodes;
}

}  // namespace bramble
