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
      partition_(assignment_.config.spec, assignment_.plan),
      mesh_(assignment_.rank, std::move(links), stop, assignment_.emulation),
      profile_(mesh_.clock()),
      weights_(compute.weights.prepare(assignment_.slot, assignment_.model, assignment_.config, slice(),
                                       assignment_.idle_room)),
      node_{assignment_.config, partition_, compute.kernels, compute.pool, mesh_, profile_},
      transformer_(node_, weights_),
      pipeline_(node_, transformer_, std::bind_front(&Rank::forward, this)) {
  compute.pool.use(compute.pool.capacity());
  mesh_.report_to(compute.pool.pulse());
}

void Rank::finish_loading() {
  if (weights_.on_gpu() != nullptr) weights_.on_gpu()->device.finish();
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

// Adds its time and its traffic to the totals.
template <class Work>
void Rank::book(const Work& work) {
  const auto start = mesh_.clock().now();
  const net::Traffic before = mesh_.traffic();
  work();
  const net::Traffic& after = mesh_.traffic();
  const std::chrono::duration<double> wait = after.time - before.time;
  const std::chrono::duration<double> compute = mesh_.clock().now() - start - wait;
  totals_ = totals_ + StepTotals{compute.count(), wait.count(), after.bytes_sent - before.bytes_sent,
                                 after.bytes_received - before.bytes_received,
                                 after.collectives - before.collectives};
}

void Rank::drain() {
  if (pipeline_.is_empty()) return;
  profile_.start();
  book([&] { pipeline_.drain(); });
}

State& Rank::settled_state() {
  drain();
  unsettled_ = {};
  transformer_.state().accept(accepted_);
  return transformer_.state();
}

void Rank::send(Order order) {
  drain();
  order.accepted = accepted_;
  mesh_.broadcast(std::as_writable_bytes(std::span(&order, 1)));
}

std::span<const float> Rank::step(const Step& step, std::span<const float> embeddings) {
  std::span<const float> output;
  book([&] {
    unsettled_ = {};
    transformer_.state().accept(accepted_);
    output = pipeline_.lead({.kind = Order::Kind::step, .step = step, .accepted = accepted_}, embeddings);
  });
  accepted_ = step.tokens;
  if (!step.is_guess()) unsettled_ = step;
  return output;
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

void Rank::save(size_t sequence, StateRun run, std::span<std::byte> bytes) {
  const State& state = settled_state();
  state.require_savable(sequence, run);
  send({Order::Kind::save, {sequence}, 0, run.positions, run.has_fixed_state ? 1U : 0});
  state.save(sequence, run, bytes, partition_, mesh_);
}

void Rank::load(size_t sequence, StateRun run, std::span<const std::byte> bytes) {
  State& state = settled_state();
  state.require_loadable(sequence, run);
  send({Order::Kind::load, {sequence}, 0, run.positions, run.has_fixed_state ? 1U : 0});
  state.load(sequence, run, bytes, partition_, mesh_);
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
  const StateRun run{order.positions, order.has_fixed_state != 0};
  switch (order.kind) {
    case Order::Kind::step:
      book([&] {
        settled_state();
        pipeline_.follow(order.step);
      });
      totals_.bytes_received += sizeof order;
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
      settled_state().save(sequence, run, {}, partition_, mesh_);
      break;
    case Order::Kind::load:
      settled_state().load(sequence, run, {}, partition_, mesh_);
      break;
    case Order::Kind::release:
      return false;
    default:
      report(order.kind);
  }
  return true;
}

std::span<const float> Rank::forward(const Step& step, const Batch& batch, const EmbeddingRows& embeddings) {
  if (step.is_guess()) return transformer_.forward(step, batch, embeddings);
  // A few tokens still wait for memory, as one does.
  const bool is_decoding = step.tokens < 4;
  ThreadTuner& tuner = is_decoding ? decode_threads_ : prefill_threads_;
  compute_.pool.use(tuner.begin_step(step.tokens * (max_batch_size + 1) + step.output_rows));
  const auto start = mesh_.clock().now() - mesh_.traffic().time;
  const std::span<const float> output = transformer_.forward(step, batch, embeddings);
  tuner.end_step(std::chrono::duration<double>(mesh_.clock().now() - mesh_.traffic().time - start).count());
  if (is_decoding || step.is_tentative()) {
    ++totals_.decode_steps;
  } else {
    totals_.prefill_tokens += step.tokens;
  }
  return output;
}

std::vector<RankReport> Rank::report(Order::Kind kind) {
  std::vector<RankReport> reports(mesh_.size());
  const MachineHealth health = read_health();
  const uint64_t gpu_bytes = weights_.on_gpu() != nullptr ? weights_.on_gpu()->bytes() : 0;
  RankReport& own =
      reports[mesh_.rank()] = {.threads = {prefill_threads_.threads(), decode_threads_.threads()},
                               .weight_bytes = weights_.memory().size() + gpu_bytes,
                               .gpu_weight_bytes = gpu_bytes,
                               .bytes_per_token = weights_.bytes_per_token(),
                               .kv_bytes_per_position = state_bytes_per_position(assignment_.config, slice()),
                               .peak_memory = peak_memory(),
                               .resident_memory = resident_memory(),
                               .temperature = read_temperature(),
                               .is_throttled = health.throttled,
                               .lacks_power = health.under_voltage,
                               .totals = totals_};
  // All ranks measure at once, as they decode at once: those on one machine share its bandwidth.
  if (kind == Order::Kind::report_with_bandwidth && gpu_bytes == 0) {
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
