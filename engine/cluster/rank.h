// One rank's part in a session, the same for the root and for a worker.
#pragma once

#include "engine/cluster/compute.h"
#include "engine/cluster/protocol.h"
#include "engine/cluster/rank_report.h"
#include "engine/model/transformer.h"

namespace bramble {

class Rank {
 public:
  // `earlier` holds the links from the ranks before this one; it dials those after it. The weights are
  // still to be stored. Throws net::LinkError.
  Rank(Assignment assignment, uint64_t session, std::vector<net::Link> earlier, Compute& compute,
       const std::stop_token& stop);

  std::vector<Piece> pieces(size_t rank) const { return pieces_of(assignment_.config, plan_[rank]); }
  Weights& weights() { return weights_; }
  net::Mesh& mesh() { return mesh_; }
  Profile& profile() { return profile_; }

  // Once the weights are stored.
  void choose_threads();

  // The root's orders, which every rank carries out together.
  std::span<const float> step(const Step& step, std::span<const float> embeddings);
  std::vector<RankReport> collect_reports(bool measure_bandwidth);
  // A worker waits for the next order and takes its part.
  void obey();

 private:
  struct Order {
    enum class Kind : uint64_t { step, report, report_with_bandwidth };
    Kind kind;
    Step step;
  };

  void share_order(Order& order);
  std::span<const float> run_step(const Step& step, std::span<const float> embeddings);
  std::vector<RankReport> report(Order::Kind kind);

  Assignment assignment_;
  Compute& compute_;
  ThreadCounts threads_;
  Plan plan_;
  net::Mesh mesh_;
  Profile profile_;
  Weights weights_;
  Transformer transformer_;
};

}  // namespace bramble
