// The root's side of a cluster: rank 0, which reads the model, hands out shares and drives every step.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/cluster/planning/placement.h"
#include "engine/cluster/rank_report.h"
#include "engine/formats/model_description.h"
#include "engine/model/evaluator.h"
#include "engine/model/profile.h"
#include "net/address.h"
#include "net/cluster_key.h"

namespace bramble {

constexpr std::chrono::milliseconds default_worker_wait{5000};

class Root;

struct RootOptions {
  std::vector<net::Address> workers;   // a name stands for the workers at all of its addresses
  size_t threads = 0;                  // 0: measured, up to one per core
  size_t context = 0;                  // 0: the largest sensible one that fits
  size_t batch_size = 0;               // 0: one that suits the model; at most max_batch_size
  const KernelSet* kernels = nullptr;  // null: default_kernel_set()
  net::ClusterKey key;
  bool discover = false;       // needs a key
  std::vector<double> shares;  // the root's, then one for each of `workers`; empty: by measured speed
  // Whether it may start without some of `workers`, and looks for more while it runs.
  bool is_elastic = false;
  std::chrono::milliseconds worker_wait = default_worker_wait;  // before going on without one
  // In place of the measured ones. It is emulated once loaded, so all ranks must share a machine.
  net::LinkSpeed link;
  std::filesystem::path cache_dir;  // to remember the shares in; may be empty
  // Per node, for the sequences that are not in hand. None: enough for a whole context.
  std::optional<uint64_t> prefix_cache_bytes;
  uint64_t draft_bytes = 0;  // of this machine's available memory, to leave for a draft model
  // A root whose threads to compute on, between its steps: two pools would spin against each other. The guest
  // logs no progress.
  const Root* host = nullptr;
};

struct NodeReport : RankReport {
  std::string name;  // "root" or "worker HOST:PORT"
  std::string kernels;
  double share = 0;  // from 0 to 1
};

struct AbsentWorker {
  std::string name;
  std::string problem;  // empty if it is about to join
};

struct ClusterStatus {
  std::vector<NodeReport> nodes;  // of the latest session, at most a second of work behind
  bool is_up = false;
  std::vector<AbsentWorker> absent;
  size_t loads = 0;                // of the model, so far
  uint64_t weight_bytes_sent = 0;  // by the latest
  std::vector<std::string> warnings;
};

// What bring_up is doing, in words for a user.
struct Progress {
  std::string message;
  bool is_stuck = false;  // the nodes at hand cannot hold the model
};

// Used from one thread at a time, status() apart.
class Root final : public Evaluator {
 public:
  using ProgressListener = std::function<void(const Progress&)>;

  // Reads no weights and opens no connection. `model` must outlive the root.
  Root(const ModelDescription& model, RootOptions options);
  ~Root() override;

  // Gathers workers that can hold the model, however long that takes, and loads all shares; the KV cache
  // starts empty. Call it first, and again after ModelUnavailable or for a pending change. Logs its progress
  // too. Returns false if stopped. Throws std::runtime_error for what waiting cannot mend, such as a damaged
  // file or, at the first start, too little memory or a worker of another version.
  bool bring_up(const std::stop_token& stop = {}, const ProgressListener& on_progress = {});
  // What bring_up would load, with every node's speed measured. Nothing if stopped.
  std::optional<Placement> plan(const std::stop_token& stop);

  // For between requests: why the cluster should regroup, as a worker wants to join or leave.
  // Throws ModelUnavailable if one was lost.
  std::optional<std::string> pending_change();

  size_t vocab_size() const override;
  size_t context() const override;  // unless the options fix it, each bring_up may change it
  size_t batch_size() const override;
  CacheRoom cache_room() const override;
  void keep(size_t sequence, size_t source, size_t positions) override;
  void select(size_t sequence) override;
  std::span<const float> evaluate(std::span<const Token> tokens, size_t position, size_t logit_rows,
                                  size_t best_logits) override;

  // The root's, over all calls of evaluate.
  StepTotals totals() const;
  // The root's time in evaluate since bring_up.
  StageSeconds profile();
  // Asks every rank, in rank order. Measuring takes a few seconds. Throws ModelUnavailable.
  std::vector<NodeReport> nodes(bool measure_bandwidth = false);
  ClusterStatus status() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bramble
