// Embedding models and rerankers that run whole on the root, beside whatever model is on the nodes. That one
// keeps its session, and so its prefix cache.
#pragma once

#include <map>
#include <memory>
#include <stop_token>

#include "engine/cluster/deployment.h"
#include "engine/embed/embedder.h"
#include "engine/hosted_model.h"

namespace bramble {

// The options with which a decoder is deployed to embed, on the root or on the nodes.
DeploymentOptions options_for_embedding(const ModelDescription& model, DeploymentOptions options);

// For the engine thread.
class RootEmbedders {
 public:
  // The group must outlive it.
  RootEmbedders(WorkerGroup& group, DeploymentOptions options)
      : group_(group), options_(std::move(options)) {}
  ~RootEmbedders();

  // The bytes that the model would take.
  uint64_t memory_of(const HostedModel& model) const;

  // Loads the model unless it is held, with at most `idle_room` bytes for all idle models if that will do.
  // Nothing if `go_on` said no. Throws std::runtime_error.
  std::optional<std::vector<float>> embed(HostedModel& model, std::span<const Passage> passages,
                                          uint64_t idle_room, const Embedder::GoOn& go_on,
                                          const std::stop_token& stop);

 private:
  struct Guest;

  std::shared_ptr<Guest> load(HostedModel& model, uint64_t idle_room, const std::stop_token& stop);
  void make_room(uint64_t bytes, uint64_t idle_room);
  void reopen(const HostedModel& model);

  WorkerGroup& group_;
  const DeploymentOptions options_;
  std::map<size_t, ModelDescription> reopened_;  // by slot, those whose files have changed
};

}  // namespace bramble
