// One model on a group of nodes, as the root sees it: rank 0 reads the model, hands out the slices and drives
// every step.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/cluster/cluster_status.h"
#include "engine/cluster/loading/model_id.h"
#include "engine/cluster/planning/placement.h"
#include "engine/formats/model_description.h"
#include "engine/model/evaluator.h"
#include "engine/model/profile.h"

namespace bramble {

class WorkerGroup;

struct RootOptions {
  GroupOptions group;
  DeploymentOptions deployment;
};

// Several may take turns on one group: bringing one up takes the others down, over the same connections. Used
// from one thread at a time, status() apart.
class Deployment final : public Evaluator {
 public:
  using ProgressListener = std::function<void(const Progress&)>;

  // Reads no weights and opens no connection. `group` and `model` must outlive it.
  Deployment(WorkerGroup& group, const ModelDescription& model, DeploymentOptions options);
  ~Deployment() override;

  // Gathers workers that can hold the model, however long that takes, and loads all slices; the sequences
  // start empty. Call it first, and again after ModelUnavailable or for a pending change. Logs its progress
  // too. Returns false if stopped. Throws std::runtime_error for what waiting cannot mend, such as too
  // little memory or a worker of another version at the first start. An elastic group waits for a damaged
  // file.
  bool bring_up(const std::stop_token& stop = {}, const ProgressListener& on_progress = {});
  // What bring_up would load, with every node's speed measured. Nothing if stopped.
  std::optional<Placement> plan(const std::stop_token& stop);

  // For between requests: why the cluster should regroup, as a worker wants to join or leave, or the
  // nodes' speeds have changed. Throws ModelUnavailable if one was lost.
  std::optional<std::string> pending_change();
  // Whether the nodes have this model, as far as is known.
  bool is_up() const;
  // While it is up: the bytes of other models that the root may keep beside it.
  uint64_t idle_room() const;
  // Changes if bring_up finds other weights in the model's files.
  ModelId model_id() const;
  bool has_draft_head() const;

  size_t vocab_size() const override;
  size_t context() const override;  // unless the options fix it, each bring_up may change it
  size_t batch_size() const override;
  CacheRoom cache_room() const override;
  size_t resume(size_t sequence, size_t source, size_t most) override;
  void checkpoint(size_t sequence) override;
  void drop_checkpoint(size_t sequence, size_t position) override;
  void select(size_t sequence) override;
  void accept(size_t tokens) override;
  std::string state_id() const override;
  size_t saved_bytes(StateRun run) const override;
  void save(size_t sequence, StateRun run, std::span<std::byte> bytes) override;
  void load(size_t sequence, StateRun run, std::span<const std::byte> bytes) override;
  std::span<const float> evaluate(std::span<const Token> tokens, size_t logit_rows,
                                  size_t best_logits) override;
  // Like evaluate, but returns [rows][width] after the last norm.
  std::span<const float> hidden_states(std::span<const Token> tokens, size_t rows);
  // Gives the draft head the token that follows the selected sequence and `earlier_guesses` more. Returns a
  // row of logits for the token after it, of which only the first `vocabulary` count; or nothing if that is
  // 0.
  std::span<const float> guess(Token token, size_t earlier_guesses, size_t vocabulary, size_t best_logits);

  // The root's, over all steps.
  StepTotals totals() const;
  // The root's time in steps since bring_up.
  ActivitySeconds profile();
  // Asks every rank, in rank order. Measuring takes a few seconds. Throws ModelUnavailable.
  std::vector<NodeReport> nodes(bool measure_bandwidth = false);
  ClusterStatus status() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace bramble
