#include "engine/cluster/root_session.h"

#include <exception>
#include <utility>

#include "engine/cpu/machine.h"

namespace bramble {
namespace {

std::vector<std::byte> read_piece(const ModelDescription& model, const Piece& piece) {
  std::vector<std::byte> bytes(piece.bytes);
  model.tensors.at(piece.tensor).read_rows(piece.rows.begin, piece.rows.size(), bytes.data());
  return bytes;
}

}  // namespace

std::vector<NodeMemory> RootSession::memory() const {
  std::vector<NodeMemory> nodes{{"the root", machine_id(), available_memory()}};
  for (const auto& member : roster_.members()) {
    nodes.push_back({member.peer.name, member.info.machine, member.info.available_memory});
  }
  return nodes;
}

void RootSession::load(const ModelDescription& model, const ModelConfig& config, Compute& compute) {
  const auto& members = roster_.members();
  std::vector<Peer> peers{{"the root"}};
  for (const auto& member : members) peers.push_back(member.peer);
  for (size_t rank = 1; rank < peers.size(); ++rank) {
    members[rank - 1].channel->send(wire::encode(Assignment{config, rank, peers}));
  }
  rank_.emplace(Assignment{config, 0, peers}, roster_.session(), std::vector<net::Link>{}, compute,
                roster_.alarm().get_token());

  // Whoever fails first raises the alarm, which ends the others.
  std::exception_ptr first_error;
  const auto guarded = [&](size_t rank) {
    try {
      rank == 0 ? load_own_share(model, compute.pool) : send_share(model, rank);
    } catch (...) {
      if (roster_.alarm().request_stop()) first_error = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> senders;
    senders.reserve(members.size());
    for (size_t rank = 1; rank < peers.size(); ++rank) senders.emplace_back(guarded, rank);
    guarded(0);
  }
  if (first_error) std::rethrow_exception(first_error);
  if (roster_.alarm().stop_requested()) throw net::LinkError("loading was interrupted");
  rank_->choose_threads();
}

void RootSession::send_share(const ModelDescription& model, size_t rank) {
  for (const Piece& piece : rank_->pieces(rank)) rank_->mesh().send(rank, read_piece(model, piece));
}

void RootSession::load_own_share(const ModelDescription& model, ThreadPool& pool) {
  const std::vector<Piece> pieces = rank_->pieces(0);
  const std::stop_source alarm = roster_.alarm();
  pool.for_each(pieces.size(), [&](size_t i) {
    if (!alarm.stop_requested()) rank_->weights().store(pieces[i], read_piece(model, pieces[i]).data());
  });
}

}  // namespace bramble
