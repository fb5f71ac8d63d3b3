#include "engine/cluster/roster.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <thread>

#include "net/connect.h"

namespace bramble {
namespace {

// How long the channels get to learn of a loss that a mesh link showed first.
constexpr net::Milliseconds settling_time{100};

uint64_t random_session() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

}  // namespace

Roster::Roster() : session_(random_session()) {}

void Roster::enlist(const std::vector<net::Address>& workers) {
  const net::Message greeting = wire::encode(Greeting{.session = session_});
  for (const net::Address& address : workers) {
    const std::string name = "worker " + net::to_string(address);
    net::Connection connection = net::connect(address, name, greeting);
    auto channel = std::make_unique<net::Channel>(std::move(connection.link), alarm_);
    const auto verdict = wire::decode<Verdict>(channel->receive());
    if (verdict.kind == Verdict::Kind::busy) throw net::LinkError(fmt::format("{} {}", name, verdict.reason));
    if (verdict.kind != Verdict::Kind::accepted)
      throw std::runtime_error(fmt::format("{} {}", name, verdict.reason));
    auto info = wire::decode<NodeInfo>(channel->receive());
    members_.push_back({{name, connection.remote}, std::move(info), connection.loopback, std::move(channel)});
  }
  // A rank dials those after it, and other machines cannot dial a worker that the root knows by loopback.
  auto remote = members_.begin();
  for (auto member = remote; member != members_.end(); ++member) {
    if (member->loopback) std::rotate(remote++, member, member + 1);
  }
}

std::string Roster::explain(const std::string& symptom) const {
  std::this_thread::sleep_for(settling_time);
  std::vector<std::string> vanished;
  std::vector<std::string> announced;
  for (const Member& member : members_) {
    if (const auto failure = member.channel->failure())
      (failure->announced ? announced : vanished).push_back(failure->message);
  }
  // When one worker dies, the others leave too, saying that they lost it.
  const std::vector<std::string>& causes = vanished.empty() ? announced : vanished;
  return causes.empty() ? symptom : fmt::format("{}", fmt::join(causes, "; "));
}

}  // namespace bramble
