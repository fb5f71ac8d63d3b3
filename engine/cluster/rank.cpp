#include "engine/cluster/rank.h"

#include <utility>

#include "engine/cpu/machine.h"
#include "net/connect.h"

namespace bramble {

net::Link dial_rank(const Assignment& assignment, size_t rank, SessionId session,
                    const net::ClusterKey& key) {
  const Greeting greeting{
      .session = session, .purpose = Greeting::Purpose::mesh, .rank = static_cast<uint32_t>(assignment.rank)};
  return net::connect(assignment.peers[rank].address, assignment.peers[rank].name, key,
                      wire::encode(greeting));
}

Rank::Rank(Assignment assignment, std::vector<net::Link> links, Compute& compute, const std::stop_token& stop)
    : assignment_(std::move(assignment)),
      compute_(compute),
      threads_{compute.pool.capacity(), compute.pool.capacity()},
      plan_(make_plan(assignment_.config.hyper, assignment_.portions)),
      mesh_(assignment_.rank, std::move(links), stop, assignment_.emulated_link),
      weights_(compute.share.prepare(assignment_.model, assignment_.config, plan_[assignment_.rank])),
      transformer_({assignment_.config, plan_, compute.kernels, compute.pool, mesh_, profile_}, weights_) {
  compute.pool.use(compute.pool.capacity());
}

void Rank::finish_loading() {
  compute_.share.mark_complete();
  if (compute_.measures_threads) threads_ = measure_thread_counts(weights_, compute_.kernels, compute_.pool);
}

std::span<const float> Rank::step(const Step& step, std::span<const float> embeddings) {
  Order order{Order::Kind::step, step};
  share_order(order);
  return run_step(step, embeddings);
}

void Rank::keep(size_t sequence, size_t source, size_t positions) {
  Order order{Order::Kind::keep, {.position = positions, .sequence = sequence}, source};
  share_order(order);
  transformer_.cache().keep(sequence, source, positions);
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
  } else if (order.kind == Order::Kind::keep) {
    transformer_.cache().keep(order.step.sequence, order.source, order.step.position);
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
  const auto start = net::Clock::now();
  const net::Traffic before = mesh_.traffic();
  const std::span<const float> logits = transformer_.forward(step, embeddings);
  const net::Traffic& after = mesh_.traffic();
  const std::chrono::duration<double> wait = after.time - before.time;
  totals_ = totals_ + StepTotals{(net::Clock::now() - start - wait) / std::chrono::duration<double>(1),
                                 wait.count(), after.bytes_sent - before.bytes_sent,
                                 after.bytes_received - before.bytes_received,
                                 after.collectives - before.collectives};
  return logits;
}

std::vector<RankReport> Rank::report(Order::Kind kind) {
  std::vector<RankReport> reports(mesh_.size());
  RankReport& own = reports[mesh_.rank()] = {
      .threads = threads_,
      .weight_bytes = weights_.memory().size(),
      .bytes_per_token = weights_.bytes_per_token(),
      .kv_bytes_per_position = KvCache::bytes_per_position(assignment_.config.hyper, plan_[mesh_.rank()]),
      .peak_memory = peak_memory(),
      .resident_memory = resident_memory(),
      .temperature = read_temperature(),
      .totals = totals_};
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
