#include "engine/cluster/rank.h"

#include <utility>

#include "engine/cpu/machine.h"
#include "engine/model/cost.h"
#include "net/connect.h"

namespace bramble {

net::Link dial_rank(const Assignment& assignment, size_t rank, SessionId session,
                    const net::ClusterKey& key) {
  const Greeting greeting{
      .session = session, .purpose = Greeting::Purpose::mesh, .rank = static_cast<uint32_t>(assignment.rank)};
  try {
    return net::connect(assignment.peers[rank].address, assignment.peers[rank].name, key,
                        wire::encode(greeting));
  } catch (net::LinkError& error) {
    error.rank = rank;
    error.is_unreachable = true;
    throw;
  }
}

Rank::Rank(Assignment assignment, std::vector<net::Link> links, Compute& compute, const std::stop_token& stop)
    : assignment_(std::move(assignment)),
      compute_(compute),
      prefill_threads_(compute.pool.capacity()),
      decode_threads_(compute.pool.capacity()),
      plan_(make_plan(assignment_.shares)),
      mesh_(assignment_.rank, std::move(links), stop, assignment_.emulated_link),
      weights_(compute.weights.prepare(assignment_.slot, assignment_.model, assignment_.config,
                                       plan_[assignment_.rank], assignment_.idle_room)),
      transformer_({assignment_.config, plan_, compute.kernels, compute.pool, mesh_, profile_}, weights_) {
  compute.pool.use(compute.pool.capacity());
  mesh_.report_to(compute.pool.pulse());
}

void Rank::finish_loading() {
  compute_.weights.mark_complete();
  if (!compute_.measures_threads) return;
  const ThreadCounts threads = measure_thread_counts(weights_, compute_.kernels, compute_.pool);
  prefill_threads_ = {threads.prefill, compute_.pool.capacity()};
  decode_threads_ = {threads.decode, compute_.pool.capacity()};
}

void Rank::accept(size_t tokens) {
  if (unsettled_.tokens == 0 || tokens > accepted_ || !unsettled_.may_accept(tokens)) {
    throw std::invalid_argument("there are no such tokens to accept");
  }
  accepted_ = tokens;
}

State& Rank::settled_state() {
  unsettled_ = {};
  transformer_.state().accept(accepted_);
  return transformer_.state();
}

void Rank::send(Order order) {
  order.accepted = accepted_;
  mesh_.broadcast(std::as_writable_bytes(std::span(&order, 1)));
}

std::span<const float> Rank::step(const Step& step, std::span<const float> embeddings) {
  settled_state();
  transformer_.validate(step);
  send({Order::Kind::step, step});
  accepted_ = step.tokens;
  unsettled_ = step;
  return run_step(step, embeddings);
}

size_t Rank::resume(size_t sequence, size_t source, size_t most) {
  State& state = settled_state();
  state.require_resumable(sequence, source, most);
  send({Order::Kind::resume, {sequence}, source, {0, most}});
  return state.resume(sequence, source, most);
}

void Rank::checkpoint(size_t sequence) {
  State& state = settled_state();
  state.require_checkpoint_room(sequence);
  send({Order::Kind::checkpoint, {sequence}});
  state.checkpoint(sequence);
}

void Rank::drop_checkpoint(size_t sequence, size_t position) {
  settled_state().drop_checkpoint(sequence, position);
  send({.kind = Order::Kind::drop_checkpoint, .step = {sequence}, .positions = {0, position}});
}

SavedState Rank::save(size_t sequence, Range positions) {
  const State& state = settled_state();
  state.require_savable(sequence, positions);
  send({.kind = Order::Kind::save, .step = {sequence}, .positions = positions});
  return state.save(sequence, positions, plan_, mesh_);
}

void Rank::load(size_t sequence, const SavedState& saved) {
  State& state = settled_state();
  state.require_loadable(sequence, saved);
  send({.kind = Order::Kind::load, .step = {sequence}, .positions = saved.positions});
  state.load(sequence, saved, plan_, mesh_);
}

std::vector<RankReport> Rank::collect_reports(bool measure_bandwidth) {
  const auto kind = measure_bandwidth ? Order::Kind::report_with_bandwidth : Order::Kind::report;
  send({kind});
  return report(kind);
}

bool Rank::follow_order() {
  Order order{};
  mesh_.broadcast(std::as_writable_bytes(std::span(&order, 1)));
  accepted_ = order.accepted;
  const size_t sequence = order.step.sequence;
  switch (order.kind) {
    case Order::Kind::step:
      settled_state();
      run_step(order.step, {});
      break;
    case Order::Kind::resume:
      settled_state().resume(sequence, order.source, order.positions.end);
      break;
    case Order::Kind::checkpoint:
      settled_state().checkpoint(sequence);
      break;
    case Order::Kind::drop_checkpoint:
      settled_state().drop_checkpoint(sequence, order.positions.end);
      break;
    case Order::Kind::save:
      settled_state().save(sequence, order.positions, plan_, mesh_);
      break;
    case Order::Kind::load:
      settled_state().load(sequence, {order.positions}, plan_, mesh_);
      break;
    case Order::Kind::release:
      return false;
    default:
      report(order.kind);
  }
  return true;
}

std::span<const float> Rank::run_step(const Step& step, std::span<const float> embeddings) {
  // A few tokens still wait for memory, as one does.
  ThreadTuner& tuner = step.tokens < 4 ? decode_threads_ : prefill_threads_;
  compute_.pool.use(tuner.begin_step(step.tokens * (max_batch_size + 1) + step.output_rows));
  const auto start = net::Clock::now();
  const net::Traffic before = mesh_.traffic();
  const std::span<const float> logits = transformer_.forward(step, embeddings);
  const net::Traffic& after = mesh_.traffic();
  const std::chrono::duration<double> wait = after.time - before.time;
  const std::chrono::duration<double> compute = net::Clock::now() - start - wait;
  tuner.end_step(compute.count());
  totals_ = totals_ + StepTotals{compute.count(), wait.count(), after.bytes_sent - before.bytes_sent,
                                 after.bytes_received - before.bytes_received,
                                 after.collectives - before.collectives};
  return logits;
}

std::vector<RankReport> Rank::report(Order::Kind kind) {
  std::vector<RankReport> reports(mesh_.size());
  const MachineHealth health = read_health();
  RankReport& own = reports[mesh_.rank()] = {
      .threads = {prefill_threads_.threads(), decode_threads_.threads()},
      .weight_bytes = weights_.memory().size(),
      .bytes_per_token = weights_.bytes_per_token(),
      .kv_bytes_per_position = state_bytes_per_position(assignment_.config, plan_[mesh_.rank()]),
      .peak_memory = peak_memory(),
      .resident_memory = resident_memory(),
      .temperature = read_temperature(),
      .is_throttled = health.throttled,
      .lacks_power = health.under_voltage,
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
