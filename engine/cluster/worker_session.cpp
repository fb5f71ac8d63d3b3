#include "engine/cluster/worker_session.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/rank.h"
#include "engine/cpu/machine.h"

namespace bramble {

WorkerSession::WorkerSession(uint64_t id, net::Link control, Compute& compute)
    : id_(id),
      root_(control.peer()),
      compute_(compute),
      thread_([this, link = std::move(control)]() mutable { run(std::move(link)); }) {}

WorkerSession::~WorkerSession() {
  alarm_.request_stop();
}

void WorkerSession::add_link(size_t rank, net::Link link) {
  const std::lock_guard lock(mutex_);
  if (rank < max_ranks) links_.try_emplace(rank, std::move(link));
  link_added_.notify_all();
}

void WorkerSession::run(net::Link control) {
  control.rename("the root at " + root_);
  net::Channel channel(std::move(control), alarm_);
  try {
    serve(channel);
  } catch (const std::exception& error) {
    const auto failure = channel.failure();
    const bool stopped_here = !alarm_.request_stop() && !failure;
    const std::string cause = failure        ? failure->message
                              : stopped_here ? "it is shutting down"
                                             : error.what();
    channel.announce_failure(cause);
    // A root that waits for other workers comes and goes several times a second.
    spdlog::log(assigned_ && !stopped_here ? spdlog::level::info : spdlog::level::debug,
                "{}; waiting for a root", cause);
  }
}

void WorkerSession::serve(net::Channel& channel) {
  channel.send(wire::encode(Verdict{}));
  channel.send(wire::encode(NodeInfo{compute_.kernels.name, available_memory(), machine_id()}));

  const auto assignment = wire::decode<Assignment>(channel.receive());
  assigned_ = true;
  const size_t ranks = assignment.peers.size();
  if (ranks > max_ranks || assignment.rank == 0 || assignment.rank >= ranks) {
    throw std::invalid_argument("the assigned rank is out of range");
  }
  validate(assignment.config);
  const size_t bytes =
      Weights::bytes_needed(assignment.config, make_plan(assignment.config.hyper, ranks)[assignment.rank]);
  spdlog::info("receiving {} MB of weights from the root at {}, as rank {} of {}", bytes / 1'000'000, root_,
               assignment.rank, ranks);

  Rank rank(assignment, id_, await_links(assignment), compute_, alarm_.get_token());
  receive_share(rank, assignment.rank);
  rank.choose_threads();
  spdlog::info("ready");
  while (true) rank.obey();
}

// No deadline: a rank that cannot dial this one tells the root, which ends the session.
std::vector<net::Link> WorkerSession::await_links(const Assignment& assignment) {
  std::vector<net::Link> links;
  std::unique_lock lock(mutex_);
  for (size_t rank = 0; rank < assignment.rank; ++rank) {
    if (!link_added_.wait(lock, alarm_.get_token(), [&] { return links_.contains(rank); })) {
      throw net::LinkError("stopped waiting for " + assignment.peers[rank].name);
    }
    links.push_back(std::move(links_.at(rank)));
    links.back().rename(assignment.peers[rank].name);
  }
  return links;
}

// One piece per thread at a time; the socket's buffer keeps the link busy while they are repacked.
void WorkerSession::receive_share(Rank& rank, size_t index) {
  const std::vector<Piece> pieces = rank.pieces(index);
  std::vector<std::vector<std::byte>> buffers(compute_.pool.size());
  for (size_t first = 0; first < pieces.size(); first += buffers.size()) {
    const size_t count = std::min(buffers.size(), pieces.size() - first);
    for (size_t i = 0; i < count; ++i) {
      buffers[i].resize(pieces[first + i].bytes);
      rank.mesh().receive(0, buffers[i]);
    }
    compute_.pool.run(count, [&](size_t i) { rank.weights().store(pieces[first + i], buffers[i].data()); });
  }
}

}  // namespace bramble
