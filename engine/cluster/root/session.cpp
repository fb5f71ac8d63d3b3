#include "engine/cluster/root/session.h"

#include <exception>
#include <future>
#include <utility>

#include "engine/cluster/loading/transfer.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds progress_interval{2};

}  // namespace

void RootSession::assign(const ModelId& model, const RootOptions& options, Compute& compute) {
  Assignment assignment{placement_.config, 0, {{"the root"}}, placement_.portions, model, options.link};
  for (const auto& member : roster_.members()) assignment.peers.push_back(member.peer);
  for (const auto& member : roster_.members()) {
    ++assignment.rank;
    member.channel->send(wire::encode(Instruction{Instruction::Kind::take_assignment}));
    member.channel->send(wire::encode(assignment));
  }
  assignment.rank = 0;
  std::vector<net::Link> links(assignment.peers.size());
  for (size_t rank = 1; rank < links.size(); ++rank) {
    links[rank] = dial_rank(assignment, rank, roster_.session(), options.key);
  }
  rank_.emplace(std::move(assignment), std::move(links), compute, roster_.alarm().get_token());
}

uint64_t RootSession::load(const ModelDescription& model, Placement placement, const RootOptions& options,
                           Compute& compute, const std::function<void(double)>& on_progress) {
  placement_ = std::move(placement);
  assign(identify(model), options, compute);

  LoadProgress progress;
  std::exception_ptr first_error;
  const auto fill = [&](size_t rank, const std::vector<Piece>& pieces) {
    try {
      if (rank > 0) return send_share(model, pieces, rank_->mesh(), rank, progress);
      read_share(model, pieces, rank_->weights(), compute.pool, roster_.alarm().get_token(), progress);
      if (!roster_.alarm().stop_requested()) compute.share.mark_complete();
    } catch (...) {
      // Whoever fails first raises the alarm, which ends the others.
      if (roster_.alarm().request_stop()) first_error = std::current_exception();
    }
  };
  uint64_t total = 0;
  std::vector<std::future<void>> jobs;
  for (size_t rank = compute.share.is_complete() ? 1 : 0; rank < placement_.nodes.size(); ++rank) {
    std::vector<Piece> pieces = rank_->pieces(rank);
    total += total_bytes(pieces);
    jobs.push_back(std::async(std::launch::async, fill, rank, std::move(pieces)));
  }
  for (const std::future<void>& job : jobs) {
    while (job.wait_for(progress_interval) != std::future_status::ready) {
      on_progress(static_cast<double>(progress.placed) / static_cast<double>(total));
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  if (roster_.alarm().stop_requested()) throw net::LinkError("loading was interrupted");
  identify(model);  // throws if a file changed meanwhile
  rank_->finish_loading();
  return progress.sent;
}

std::vector<NodeReport> RootSession::reports(bool measure_bandwidth) {
  std::vector<NodeReport> nodes;
  for (const RankReport& report : rank_->collect_reports(measure_bandwidth)) {
    const size_t rank = nodes.size();
    const NodeFacts& facts = placement_.nodes[rank];
    nodes.push_back({report, rank == 0 ? "root" : facts.name, facts.info.kernels, placement_.share_of(rank)});
  }
  return nodes;
}

}  // namespace bramble
