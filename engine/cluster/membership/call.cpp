#include "engine/cluster/membership/call.h"

#include <fmt/format.h>

#include <utility>

#include "net/connect.h"

namespace bramble {

net::Message receive_reply(net::Channel& channel, net::Milliseconds timeout) {
  if (std::optional<net::Message> message = channel.receive_within(timeout)) return std::move(*message);
  throw net::LinkError(fmt::format("cannot reach {}: it does not answer", channel.peer()));
}

Answer call_worker(const Peer& worker, const net::ClusterKey& key, const Greeting& greeting,
                   std::stop_source alarm) {
  auto channel = std::make_unique<net::Channel>(
      net::connect(worker.address, worker.name, key, wire::encode(greeting)), std::move(alarm));
  // A worker that takes a new session must first finish its last.
  const net::Milliseconds timeout =
      greeting.purpose == Greeting::Purpose::probe ? net::connect_timeout : net::silence_limit;
  const auto verdict = wire::decode<Verdict>(receive_reply(*channel, timeout));
  const std::string objection = fmt::format("{} {}", worker.name, verdict.reason);
  if (verdict.kind == Verdict::Kind::busy) throw WorkerBusy(objection);
  if (verdict.kind == Verdict::Kind::stuck) throw net::LinkError(objection);
  if (verdict.kind != Verdict::Kind::accepted) throw net::PeerRefused(objection);
  auto info = wire::decode<NodeInfo>(receive_reply(*channel, timeout));
  return {std::move(channel), std::move(info)};
}

}  // namespace bramble
