// The engine's public face: submit a request, receive its events, cancel it.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/catalog.h"
#include "engine/cluster/deployment.h"
#include "engine/engine_state.h"
#include "engine/generate/queue.h"

namespace bramble {

constexpr size_t default_queue_depth = 16;

struct EngineOptions {
  RootOptions root;
  std::vector<ListedModel> other_models;
  size_t queue_depth = default_queue_depth;  // requests that may wait behind the one that runs
  bool speculates = true;
  uint64_t prefix_disk_bytes = 0;  // in the deployment's cache_dir; 0: no prompt reaches a disk
  // These two are for the default model.
  std::optional<std::string> chat_template;     // Jinja source, in place of its own
  std::optional<ModelDescription> draft_model;  // of the same vocabulary; unused unless it speculates
  // Called on the engine thread at each change. It must not call Engine::stop.
  StatusKeeper::Listener on_status;
};

// Thread-safe. Runs one request at a time, in order of arrival, on a thread of its own.
class Engine {
 public:
  // Builds the default model's tokenizer and template, then brings the cluster up in the background. Throws
  // for an unsupported tokenizer or a faulty `chat_template` option.
  Engine(ModelDescription model, EngineOptions options);
  ~Engine();

  // False if stopped first, by `stop` or by stop(). Rethrows the error if the engine failed.
  bool wait_until_ready(const std::stop_token& stop = {}) const;
  // Returns when stopped, by `stop` or by stop(). Rethrows the error if the engine fails first.
  void wait_until_stopped(const std::stop_token& stop = {}) const;
  // Refuses new requests, and returns once the accepted ones are done or the time is up.
  void drain(std::chrono::milliseconds time);
  // Fails all requests and waits for the engine thread, which stops after the running batch.
  void stop();

  EngineStatus status() const;
  QueueLoad load() const;
  ClusterStatus cluster() const;

  ModelCatalog& catalog() const;
  const HostedModel& default_model() const { return *catalog().model(0); }
  // Throws ModelUnavailable unless it takes requests for the model in this slot of the catalog.
  void require_open(size_t slot) const;

  // These throw QueueFull, or as require_open does.

  // The requests take one place in the queue, and their events come in turn. The model must have been loaded
  // once, so that its context is known. Throws InvalidRequest, which ContextExceeded is.
  Reply submit(const HostedModel& model, RequestSeries requests);
  // For an embedding model or a reranker, and passages within its context. One Done comes.
  Reply submit(const HostedModel& model, std::vector<Passage> passages);
  // Done comes once the model is loaded.
  Reply submit_load(const HostedModel& model) { return submit(model, std::vector<Passage>()); }

  // How many others are before it in the queue.
  size_t position_of(const Reply& reply) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace bramble
