#include "engine/cluster/start_ranks.h"

#include <exception>
#include <future>
#include <utility>

#include "engine/cluster/loading/transfer.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds progress_interval{2};

}  // namespace

void assign_ranks(WorkerGroup& group, const Placement& placement, const ModelId& model,
                  const DeploymentOptions& options, std::optional<Rank>& root) {
  const ControlChannels& channels = group.channels();
  const net::Pulse::Wait calling(group.compute().pool.pulse());
  Assignment assignment{placement.config,  0,           {{"the root"}}, placement.plan, model,
                        options.emulation, options.slot};
  // First, since a worker on this machine checks that its memory is free.
  group.compute().weights.prepare(options.slot, model, placement.config, placement.partition().slices[0],
                                  placement.idle_rooms[0]);
  for (const auto& member : channels.members()) assignment.peers.push_back(member.peer);
  for (const auto& member : channels.members()) {
    assignment.idle_room = placement.idle_rooms[++assignment.rank];
    net::concerning(assignment.rank, [&] {
      member.channel->send(wire::encode(Instruction{Instruction::Kind::take_assignment}));
      member.channel->send(wire::encode(assignment));
    });
  }
  assignment.rank = 0;
  assignment.idle_room = placement.idle_rooms[0];
  std::vector<net::Link> links(assignment.peers.size());
  for (size_t rank = 1; rank < links.size(); ++rank) {
    links[rank] = dial_rank(assignment, rank, channels.session(), group.options().key);
  }
  root.emplace(std::move(assignment), std::move(links), group.compute(), channels.alarm().get_token());
  root->mesh().limit_waits([&channels] { return channels.last_progress(); });
}

uint64_t load_ranks(WorkerGroup& group, Rank& root, ModelReader& model,
                    const std::function<void(double)>& on_progress) {
  Compute& compute = group.compute();
  std::stop_source alarm = group.channels().alarm();
  LoadProgress progress;
  std::exception_ptr first_error;
  const auto fill = [&](size_t rank, const std::vector<Piece>& pieces) {
    try {
      if (rank > 0) return send_slice(model, pieces, root.mesh(), rank, progress);
      read_slice(model, pieces, root.weights(), compute.pool, alarm.get_token(), progress);
      if (!alarm.stop_requested()) compute.weights.mark_complete();
    } catch (...) {
      // Whoever fails first raises the alarm, which ends the others.
      if (alarm.request_stop()) first_error = std::current_exception();
    }
  };
  uint64_t total = 0;
  std::vector<std::future<void>> jobs;
  for (size_t rank = compute.weights.is_complete() ? 1 : 0; rank < root.mesh().size(); ++rank) {
    std::vector<Piece> pieces = root.pieces(rank);
    total += total_bytes(pieces);
    jobs.push_back(std::async(std::launch::async, fill, rank, std::move(pieces)));
  }
  for (const std::future<void>& job : jobs) {
    while (job.wait_for(progress_interval) != std::future_status::ready) {
      on_progress(static_cast<double>(progress.placed) / static_cast<double>(total));
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  model.finish_reading(compute.pool, alarm.get_token());
  if (alarm.stop_requested()) throw net::LinkError("loading was interrupted");
  root.finish_loading();
  return progress.sent;
}

}  // namespace bramble
