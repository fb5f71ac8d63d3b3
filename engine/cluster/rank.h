// One rank's part in a session, the same for the root and for a worker.
#pragma once

#include "engine/cluster/compute.h"
#include "engine/cluster/protocol.h"
#include "engine/cluster/rank_report.h"
#include "engine/model/transformer.h"
#include "net/cluster_key.h"

namespace bramble {

// The link from `assignment.rank` to a later rank. Throws net::LinkError.
net::Link dial_rank(const Assignment& assignment, size_t rank, SessionId session, const net::ClusterKey& key);

class Rank {
 public:
  // `links` has an entry per rank. Unless compute.share is complete, the weights are still to be stored.
  Rank(Assignment assignment, std::vector<net::Link> links, Compute& compute, const std::stop_token& stop);

  std::vector<Piece> pieces(size_t rank) const { return pieces_of(assignment_.config, plan_[rank]); }
  Weights& weights() { return weights_; }
  net::Mesh& mesh() { return mesh_; }
  Profile& profile() { return profile_; }
  const StepTotals& totals() const { return totals_; }

  // Once the weights are stored.
  void finish_loading();

  // The root's orders, which every rank carries out together.
  std::span<const float> step(const Step& step, std::span<const float> embeddings);
  void keep(size_t sequence, size_t source, size_t positions);
  std::vector<RankReport> collect_reports(bool measure_bandwidth);
  // A worker waits for the next order and takes its part.
  void obey();

 private:
  struct Order {
    enum class Kind : uint64_t { step, keep, report, report_with_bandwidth };
    Kind kind;
    Step step;
    size_t source;  // to keep step.position positions of, in step.sequence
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
  StepTotals totals_;
  Weights& weights_;
  Transformer transformer_;
};

}  // namespace bramble
