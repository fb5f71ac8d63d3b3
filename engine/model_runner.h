// The engine thread's work: it takes each job from the queue, sees that its model is loaded, and runs it.
// One model at a time is on the nodes. The others' weights stay in memory as long as there is room.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/catalog.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/draft_deployment.h"
#include "engine/engine_state.h"
#include "engine/generate/draft/draft_head.h"
#include "engine/generate/generator.h"
#include "engine/root_embedders.h"
#include "engine/store/disk_store.h"

namespace bramble {

struct DraftOptions {
  bool speculates = true;
  std::optional<ModelDescription> model;  // for the default model, and of its vocabulary
};

class ModelRunner {
 public:
  // The first four must outlive it. Throws ModelError for a draft model that does not match.
  ModelRunner(ModelCatalog& catalog, WorkerGroup& group, Queue& queue, StatusKeeper& status,
              DeploymentOptions options, DraftOptions draft, uint64_t prefix_disk_bytes);

  // Loads the default model, and works until stopped. Throws if that model fails for good.
  void run(const std::stop_token& stop);
  // Any thread may ask.
  ClusterStatus cluster() const;

 private:
  // A model that the nodes share. It has a generator or an embedder.
  struct Shared {
    Shared(WorkerGroup& group, HostedModel& hosted, const DeploymentOptions& options)
        : model(hosted), deployment(group, hosted.description, options) {}

    HostedModel& model;
    Deployment deployment;
    std::optional<DraftHead> draft_head;
    std::optional<Generator> generator;
    std::unique_ptr<Embedder> embedder;
    size_t nodes = 0;  // when it was last up
  };

  void start();
  void tend_cluster();
  void run_job(Job& job);
  void run_on_root(HostedModel& model, Job& job);
  void run_on_nodes(Shared& shared, Job& job);
  void embed_on_nodes(Shared& shared, Job& job);
  bool has_model_on_nodes() const { return latest_ != nullptr && latest_->deployment.is_up(); }
  bool belongs_on_root(const HostedModel& model) const;
  uint64_t idle_room() const;
  Shared& shared_for(HostedModel& model);
  std::optional<Drafter> drafter_for(Shared& shared);
  void save_cache(SaveReason reason, const std::function<bool()>& go_on);
  void regroup(Shared& shared, const std::string& reason);
  void bring_up(Shared& shared, EngineState meanwhile);
  void note_context(Shared& shared);
  void give_up_on(const HostedModel& model, const std::string& problem);
  void note_what_is_loaded();

  ModelCatalog& catalog_;
  WorkerGroup& group_;
  Queue& queue_;
  StatusKeeper& status_;
  const DraftOptions draft_;
  const DeploymentOptions options_;
  std::optional<DraftDeployment> draft_deployment_;
  RootEmbedders root_embedders_;
  const std::unique_ptr<DiskStore> disk_;  // may be null
  std::stop_token stop_;
  std::chrono::steady_clock::time_point next_busy_try_;  // of a default model that is stuck

  mutable std::mutex mutex_;  // for changing the next two, and for other threads to read them
  std::map<size_t, Shared> shared_;
  Shared* latest_ = nullptr;  // the last that bring_up was tried for
};

}  // namespace bramble
