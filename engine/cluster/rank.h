// One rank's part in a session, the same for the root and for a worker.
#pragma once

#include "engine/cluster/protocol.h"
#include "engine/model/transformer.h"

namespace bramble {

class Rank {
 public:
  // `earlier` holds the links from the ranks before this one; it dials those after it. The weights are
  // still to be stored. Throws net::LinkError.
  Rank(Assignment assignment, uint64_t session, std::vector<net::Link> earlier, const KernelSet& kernels,
       ThreadPool& pool, const std::stop_token& stop);

  std::vector<Piece> pieces(size_t rank) const { return pieces_of(assignment_.config, plan_[rank]); }
  Weights& weights() { return weights_; }
  net::Mesh& mesh() { return mesh_; }

  // Runs the next step in time with all other ranks. Only the root's arguments count, and only it gets
  // logits.
  std::span<const float> run_step(Step step = {}, std::span<const float> embeddings = {});

 private:
  Assignment assignment_;
  Plan plan_;
  net::Mesh mesh_;
  Weights weights_;
  Transformer transformer_;
};

}  // namespace bramble
