// One rank's part in a session, the same for the root and for a worker.
#pragma once

#include "engine/cluster/compute.h"
#include "engine/cluster/protocol.h"
#include "engine/cluster/rank_report.h"
#include "engine/model/thread_tuner.h"
#include "engine/model/transformer.h"
#include "net/cluster_key.h"

namespace bramble {

// The link from `assignment.rank` to a later rank. Throws net::LinkError.
net::Link dial_rank(const Assignment& assignment, size_t rank, SessionId session, const net::ClusterKey& key);

class Rank {
 public:
  // `links` has an entry per rank. Unless compute.weights is complete, the weights are still to be stored.
  Rank(Assignment assignment, std::vector<net::Link> links, Compute& compute, const std::stop_token& stop);

  const Slice& slice() const { return plan_[assignment_.rank]; }
  std::vector<Piece> pieces(size_t rank) const { return pieces_of(assignment_.config, plan_[rank]); }
  Weights& weights() { return weights_; }
  net::Mesh& mesh() { return mesh_; }
  Profile& profile() { return profile_; }
  const StepTotals& totals() const { return totals_; }

  // Once the weights are stored.
  void finish_loading();

  // The root's orders, which every rank carries out together. One that State would refuse is not sent.
  std::span<const float> step(const Step& step, std::span<const float> embeddings);
  size_t resume(size_t sequence, size_t source, size_t most);
  void checkpoint(size_t sequence);
  void drop_checkpoint(size_t sequence, size_t position);
  SavedState save(size_t sequence, Range positions);
  void load(size_t sequence, const SavedState& saved);
  std::vector<RankReport> collect_reports(bool measure_bandwidth);
  // See Evaluator::accept. It travels with the next order, so a wrong draft costs no message.
  void accept(size_t tokens);

  // The last order: the ranks end, and their session goes on.
  void release() { send({Order::Kind::release}); }

  // A worker waits for the next order and takes its part. Returns false once released.
  bool follow_order();

 private:
  struct Order {
    enum class Kind : uint64_t {
      step,
      resume,
      save,
      load,
      checkpoint,
      drop_checkpoint,
      report,
      report_with_bandwidth,
      release
    };
    Kind kind;
    Step step;        // only its sequence, unless this is a step
    size_t source;    // to resume from
    Range positions;  // to resume, save or load; their end is that of a checkpoint to drop
    size_t accepted;  // tokens of the latest step
  };

  State& settled_state();
  void send(Order order);
  std::span<const float> run_step(const Step& step, std::span<const float> embeddings);
  std::vector<RankReport> report(Order::Kind kind);

  Assignment assignment_;
  Compute& compute_;
  ThreadTuner prefill_threads_;
  ThreadTuner decode_threads_;
  Plan plan_;
  net::Mesh mesh_;
  Profile profile_;
  StepTotals totals_;
  size_t accepted_ = 0;
  Step unsettled_;  // the latest step, until another order
  Weights& weights_;
  Transformer transformer_;
};

}  // namespace bramble
