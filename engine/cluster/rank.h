// One rank's part in a session, the same for the root and for a worker.
#pragma once

#include "engine/cluster/compute.h"
#include "engine/cluster/pipeline.h"
#include "engine/cluster/protocol.h"
#include "engine/cluster/rank_report.h"
#include "engine/model/thread_tuner.h"
#include "net/cluster_key.h"

namespace bramble {

// The link from `assignment.rank` to a later rank. Throws net::LinkError.
net::Link dial_rank(const Assignment& assignment, size_t rank, SessionId session, const net::ClusterKey& key);

class Rank {
 public:
  // `links` has an entry per rank. Unless compute.weights is complete, the weights are still to be stored.
  Rank(Assignment assignment, std::vector<net::Link> links, Compute& compute, const std::stop_token& stop);

  const Slice& slice() const { return partition_.slices[assignment_.rank]; }
  std::vector<Piece> pieces(size_t rank) const {
    return pieces_of(assignment_.config, partition_.slices[rank]);
  }
  Weights& weights() { return weights_; }
  net::Mesh& mesh() { return mesh_; }
  Profile& profile() { return profile_; }
  const StepTotals& totals() const { return totals_; }
  bool has_steps_in_flight() const { return !pipeline_.is_empty(); }

  // Once the weights are stored.
  void finish_loading();

  // The root's orders, which every rank carries out together. One that State would refuse is not sent.
  std::span<const float> step(const Step& step, std::span<const float> embeddings);
  size_t resume(size_t sequence, size_t source, size_t most);
  void checkpoint(size_t sequence);
  void drop_checkpoint(size_t sequence, size_t position);
  void save(size_t sequence, StateRun run, std::span<std::byte> bytes);
  void load(size_t sequence, StateRun run, std::span<const std::byte> bytes);
  std::vector<RankReport> collect_reports(bool measure_bandwidth);
  // See Evaluator::accept. It travels with the next order, so a wrong draft costs no message.
  void accept(size_t tokens);

  // The last order: the ranks end, and their session goes on.
  void release() { send({Order::Kind::release}); }

  // A worker waits for the next order and takes its part. Returns false once released.
  bool follow_order();

 private:
  State& settled_state();
  void drain();
  void send(Order order);
  template <class Work>
  void book(const Work& work);
  std::span<const float> forward(const Step& step, const Batch& batch, const EmbeddingRows& embeddings);
  std::vector<RankReport> report(Order::Kind kind);

  Assignment assignment_;
  Compute& compute_;
  ThreadTuner prefill_threads_;
  ThreadTuner decode_threads_;
  Partition partition_;
  net::Mesh mesh_;
  Profile profile_;
  StepTotals totals_;
  size_t accepted_ = 0;
  Step unsettled_;  // the latest step, until another order
  Weights& weights_;
  const Node node_;
  Transformer transformer_;
  Pipeline pipeline_;
};

}  // namespace bramble
