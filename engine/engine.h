// The engine's public face: submit a request, receive its events, cancel it.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/cluster/deployment.h"
#include "engine/generate/queue.h"
#include "engine/hosted_model.h"

namespace bramble {

constexpr size_t default_queue_depth = 16;

enum class EngineState {
  starting,  // waiting for workers or loading: at first, and after a loss that left too few
  ready,
  regrouping,  // a worker was lost, leaves or joins; requests wait
  stalled,     // the root's own work is stuck, as on a disk that hangs; takes no new requests
  draining,    // takes no new requests
  failed,      // for good
  stopped,
};

struct EngineStatus {
  EngineState state = EngineState::starting;
  std::string message;  // for a user: what is going on or what went wrong; empty when ready

  bool takes_requests() const { return state == EngineState::ready || state == EngineState::regrouping; }
};

struct EngineOptions {
  RootOptions root;
  size_t queue_depth = default_queue_depth;  // requests that may wait behind the one that runs
  std::optional<std::string> chat_template;  // Jinja source, in place of the model's
  bool speculates = true;
  std::optional<ModelDescription> draft_model;  // of the same vocabulary; unused unless it speculates
  // Called on the engine thread at each change. It must not call Engine::stop.
  std::function<void(const EngineStatus&)> on_status;
};

// Thread-safe. Runs one request at a time, in order of arrival, on a thread of its own.
class Engine {
 public:
  // Builds the tokenizer and the template, then brings the cluster up in the background. Throws for an
  // unsupported tokenizer or a faulty `chat_template` option.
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

  const HostedModel& model() const;

  // The requests take one place in the queue, and their events come in turn.
  // Throws InvalidRequest (ContextExceeded is one), QueueFull, or ModelUnavailable unless it takes requests.
  Reply submit(RequestSeries requests);
  // How many others are before it in the queue.
  size_t position_of(const Reply& reply) const;

 private:
  class Runner;
  std::unique_ptr<Runner> runner_;
};

}  // namespace bramble
