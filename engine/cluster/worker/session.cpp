#include "engine/cluster/worker/session.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/loading/transfer.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/rank.h"
#include "engine/cpu/machine.h"

namespace bramble {
namespace {

net::Link renamed(net::Link link, std::string name) {
  link.rename(std::move(name));
  return link;
}

}  // namespace

WorkerSession::WorkerSession(SessionId id, net::Link control, Compute& compute, const WorkerOptions& options)
    : id_(id),
      root_(control.peer()),
      compute_(compute),
      options_(options),
      channel_(renamed(std::move(control), "the root at " + root_), alarm_, &compute.pool.pulse()),
      thread_([this] { run(); }) {}

WorkerSession::~WorkerSession() {
  alarm_.request_stop();
}

void WorkerSession::add_link(size_t rank, net::Link link) {
  const std::lock_guard lock(mutex_);
  if (rank < max_ranks) links_.try_emplace(rank, std::move(link));
  link_added_.notify_all();
}

void WorkerSession::notify(const Notice& notice) {
  try {
    channel_.send(wire::encode(notice));
  } catch (const net::LinkError&) {
    alarm_.request_stop();
  }
}

void WorkerSession::end(std::string_view reason) {
  if (!reason.empty() && !over()) channel_.announce_failure(reason);
  alarm_.request_stop();
}

Notice WorkerSession::notice_of(const net::LinkError& error) const {
  std::vector<size_t> unreachable = unreachable_ranks_;
  if (error.rank && error.is_unreachable) unreachable.push_back(*error.rank);
  if (!unreachable.empty()) return {Notice::Kind::cannot_reach, unreachable};
  if (const auto failure = channel_.failure(); failure && !failure->announced) {
    return {Notice::Kind::lost_peer, {0}};
  }
  return {Notice::Kind::lost_peer, error.rank ? std::vector{*error.rank} : std::vector<size_t>()};
}

void WorkerSession::run() {
  try {
    channel_.send(wire::encode(Verdict{}));
    while (true) {
      channel_.send(wire::encode(compute_.describe()));
      serve(await_assignment());
    }
  } catch (const std::exception& error) {
    const auto failure = channel_.failure();
    const bool stopped_here = !alarm_.request_stop() && !failure;
    const auto* link_error = dynamic_cast<const net::LinkError*>(&error);
    // An error of its own has closed its links by now, so the root may have ended the session for that.
    const std::string cause = failure && link_error != nullptr ? failure->message
                              : stopped_here                   ? "it is shutting down"
                                                               : error.what();
    if (!stopped_here && link_error != nullptr) notify(notice_of(*link_error));
    channel_.announce_failure(cause);
    if (const auto* of_gpu = dynamic_cast<const gpu::DeviceError*>(&error)) {
      spdlog::warn("{}", compute_.explain(*of_gpu));
    }
    // A root that cannot load yet comes and goes every second.
    spdlog::log(assigned_ && !stopped_here ? spdlog::level::info : spdlog::level::debug,
                "{}; waiting for a root", cause);
  }
  compute_.weights.release_unusable();
  finished_ = true;
}

Assignment WorkerSession::await_assignment() {
  const auto receive = [&] {
    const net::Pulse::Wait waiting(compute_.pool.pulse());
    return channel_.receive();
  };
  while (true) {
    const auto instruction = wire::decode<Instruction>(receive());
    if (instruction.kind == Instruction::Kind::take_assignment) {
      return wire::decode<Assignment>(receive());
    }
    if (instruction.kind == Instruction::Kind::echo) {
      receive();
      channel_.send({});
    } else if (const auto type = weight_type_from_id(static_cast<uint32_t>(instruction.type))) {
      channel_.send(wire::encode(compute_.measure_speed(*type)));
    } else {
      throw std::invalid_argument("the weight type to measure is unknown");
    }
  }
}

// The root has checked all this, but a worker takes no peer's word for what it allocates or indexes.
void WorkerSession::check(const Assignment& assignment) const {
  validate(assignment);
  const ModelConfig& config = assignment.config;
  const MemoryNeed need =
      memory_need(config, Partition(config.spec, assignment.plan).slices[assignment.rank]);
  const uint64_t available = available_memory();
  const uint64_t bytes = need.with_context(config.context + config.spare_positions);
  if (bytes > available + std::min(compute_.describe().held_memory, UINT64_MAX - available)) {
    throw std::invalid_argument(
        fmt::format("its share needs {} MB of memory, more than it has available", bytes / 1'000'000));
  }
}

// Dials the ranks after this one, and waits for those before it. That wait needs no deadline: a rank that
// cannot dial this one tells the root, which ends the session.
std::vector<net::Link> WorkerSession::link_up(const Assignment& assignment) {
  const net::Pulse::Wait waiting(compute_.pool.pulse());
  std::vector<net::Link> links(assignment.peers.size());
  for (size_t rank = assignment.rank + 1; rank < links.size() && !over(); ++rank) {
    links[rank] = dial_rank(assignment, rank, id_, options_.key);
  }
  std::unique_lock lock(mutex_);
  for (size_t rank = 0; rank < assignment.rank; ++rank) {
    if (!link_added_.wait(lock, alarm_.get_token(), [&] { return links_.contains(rank); })) {
      throw net::LinkError("stopped waiting for " + assignment.peers[rank].name);
    }
    links[rank] = renamed(std::move(links_.extract(rank).mapped()), assignment.peers[rank].name);
  }
  return links;
}

void WorkerSession::serve(const Assignment& assignment) {
  assigned_ = true;
  check(assignment);
  spdlog::info("joining the root at {}, as rank {} of {}", root_, assignment.rank, assignment.peers.size());
  Rank rank(assignment, link_up(assignment), compute_, alarm_.get_token());
  try {
    load(rank, assignment);
    spdlog::info("ready");
    while (rank.follow_order()) {
    }
  } catch (const net::LinkError&) {
    unreachable_ranks_ = rank.mesh().unreachable_ranks();
    throw;
  }
}

void WorkerSession::load(Rank& rank, const Assignment& assignment) {
  const std::vector<Piece> pieces = rank.pieces(assignment.rank);
  if (compute_.weights.is_complete()) {
    decline_slice(rank.mesh());
  } else {
    ShardCache cache(options_.shard_cache, assignment.model, assignment.config, rank.slice());
    receive_slice(pieces, rank.mesh(), cache, rank.weights(), compute_.pool, alarm_.get_token());
  }
  rank.finish_loading();
}

}  // namespace bramble
