#include "engine/cluster/rank.h"

#include <utility>

#include "net/connect.h"

namespace bramble {
namespace {

std::vector<net::Link> with_later_ranks(std::vector<net::Link> links, const Assignment& assignment,
                                        uint64_t session) {
  const net::Message greeting = wire::encode(Greeting{.session = session,
                                                      .purpose = Greeting::Purpose::mesh,
                                                      .rank = static_cast<uint32_t>(assignment.rank)});
  links.emplace_back();  // to itself
  for (const Peer& peer : std::span(assignment.peers).subspan(assignment.rank + 1)) {
    links.push_back(net::connect(peer.address, peer.name, greeting).link);
  }
  return links;
}

}  // namespace

Rank::Rank(Assignment assignment, uint64_t session, std::vector<net::Link> earlier, const KernelSet& kernels,
           ThreadPool& pool, const std::stop_token& stop)
    : assignment_(std::move(assignment)),
      plan_(make_plan(assignment_.config.hyper, assignment_.peers.size())),
      mesh_(assignment_.rank, with_later_ranks(std::move(earlier), assignment_, session), stop),
      weights_(assignment_.config, plan_[assignment_.rank]),
      transformer_({assignment_.config, plan_, kernels, pool, mesh_}, weights_) {}

std::span<const float> Rank::run_step(Step step, std::span<const float> embeddings) {
  mesh_.broadcast(std::as_writable_bytes(std::span(&step, 1)));
  validate(step, assignment_.config);
  return transformer_.forward(step, embeddings);
}

}  // namespace bramble
