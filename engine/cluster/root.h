// The root's side of a cluster: rank 0, which reads the model, hands out shares and drives every step.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/cluster/rank_report.h"
#include "engine/formats/model_description.h"
#include "engine/model/config.h"
#include "engine/model/evaluator.h"
#include "engine/model/profile.h"
#include "net/address.h"

namespace bramble {

struct KernelSet;

struct RootOptions {
  std::vector<net::Address> workers;
  size_t threads = 0;                  // 0: measured, up to one per core
  size_t context = 0;                  // 0: the largest sensible one that fits
  size_t batch_size = 0;               // 0: one that suits the model; at most max_batch_size
  const KernelSet* kernels = nullptr;  // null: default_kernel_set()
};

// The root's totals over all calls of evaluate.
struct StepTotals {
  double compute_seconds = 0;
  double wait_seconds = 0;
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
};

struct NodeReport : RankReport {
  std::string name;  // "root" or "worker HOST:PORT"
  std::string kernels;
};

// Used from one thread at a time.
class Root final : public Evaluator {
 public:
  // Told what bring_up is doing, in words for a user: "loading the model", or what it waits for.
  // It also logs them.
  using StatusListener = std::function<void(const std::string&)>;

  // Reads no weights and opens no connection. `model` must outlive the root.
  Root(const ModelDescription& model, RootOptions options);
  ~Root() override;

  // Waits for every worker, however long, and loads all shares; the KV cache starts empty. Call it first, and
  // again after ModelUnavailable. Returns false if stopped. Throws std::runtime_error for what waiting cannot
  // mend, such as a damaged file, too little memory or a worker of another version.
  bool bring_up(const std::stop_token& stop = {}, const StatusListener& on_status = {});

  // Throws ModelUnavailable if a worker was lost while idle. Cheap.
  void check();

  size_t vocab_size() const override;
  size_t context() const override;  // fixed by the first bring_up
  size_t batch_size() const override;
  std::span<const float> evaluate(std::span<const Token> tokens, size_t position, size_t logit_rows) override;

  StepTotals totals() const;
  // The root's time in evaluate since bring_up.
  StageSeconds profile();
  // Asks every rank, in rank order. Measuring takes a few seconds. Throws ModelUnavailable.
  std::vector<NodeReport> nodes(bool measure_bandwidth = false);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bramble
