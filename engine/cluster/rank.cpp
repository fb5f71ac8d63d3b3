#include "engine/cluster/rank.h"

#include <utility>

#include "engine/cpu/machine.h"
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

Rank::Rank(Assignment assignment, uint64_t session, std::vector<net::Link> earlier, Compute& compute,
           const std::stop_token& stop)
    : assignment_(std::move(assignment)),
      compute_(compute),
      threads_{compute.pool.capacity(), compute.pool.capacity()},
      plan_(make_plan(assignment_.config.hyper, assignment_.peers.size())),
      mesh_(assignment_.rank, with_later_ranks(std::move(earlier), assignment_, session), stop),
      weights_(assignment_.config, plan_[assignment_.rank]),
      transformer_({assignment_.config, plan_, compute.kernels, compute.pool, mesh_, profile_}, weights_) {
  compute.pool.use(compute.pool.capacity());
}

void Rank::choose_threads() {
  if (compute_.measures_threads) threads_ = measure_thread_counts(weights_, compute_.kernels, compute_.pool);
}

std::span<const float> Rank::step(const Step& step, std::span<const float> embeddings) {
  Order order{Order::Kind::step, step};
  share_order(order);
  return run_step(step, embeddings);
}

std::vector<RankReport> Rank::collect_reports(bool measure_bandwidth) {
  Order order{measure_bandwidth ? Order::Kind::report_with_bandwidth : Order::Kind::report};
  share_order(order);
  return report(order.kind);
}

void Rank::obey() {
  Order order{};
  share_order(order);
  if (order.kind == Order::Kind::step) {
    run_step(order.step, {});
  } else {
    report(order.kind);
  }
}

void Rank::share_order(Order& order) {
  mesh_.broadcast(std::as_writable_bytes(std::span(&order, 1)));
}

std::span<const float> Rank::run_step(const Step& step, std::span<const float> embeddings) {
  validate(step, assignment_.config);
  compute_.pool.use(threads_.for_batch(step.tokens));
  return transformer_.forward(step, embeddings);
}

std::vector<RankReport> Rank::report(Order::Kind kind) {
  std::vector<RankReport> reports(mesh_.size());
  RankReport& own = reports[mesh_.rank()] = {
      .threads = threads_,
      .weight_bytes = weights_.memory().size(),
      .bytes_per_token = weights_.bytes_per_token(),
      .kv_bytes_per_position = KvCache::bytes_per_position(assignment_.config.hyper, plan_[mesh_.rank()]),
      .peak_memory = peak_memory()};
  // All ranks measure at once, as they decode at once: those on one machine share its bandwidth.
  if (kind == Order::Kind::report_with_bandwidth) {
    own.read_bandwidth = measure_read_bandwidth(weights_, compute_.kernels, compute_.pool);
  }
  std::vector<std::span<std::byte>> parts(reports.size());
  for (size_t rank = 0; rank < parts.size(); ++rank) {
    parts[rank] = std::as_writable_bytes(std::span(&reports[rank], 1));
  }
  mesh_.gather(parts);
  return reports;
}

}  // namespace bramble
