// What the engine is doing, as any thread may ask, and the queue, which is open as far as that allows.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>

#include "engine/generate/queue.h"
#include "net/pulse.h"

namespace bramble {

enum class EngineState {
  starting,  // waiting for workers or loading: at first, and after a loss that left too few for the default
             // model
  ready,
  regrouping,  // a worker was lost, leaves or joins; requests wait
  switching,   // to another model; requests wait
  stalled,     // the root's own work is stuck, as on a disk that hangs; takes no new requests
  draining,    // takes no new requests
  failed,      // for good
  stopped,
};

struct EngineStatus {
  EngineState state = EngineState::starting;
  std::string message;  // for a user: what is going on or what went wrong; empty when ready

  bool takes_requests() const {
    return state == EngineState::ready || state == EngineState::regrouping || state == EngineState::switching;
  }
};

// Thread-safe.
class StatusKeeper {
 public:
  using Listener = std::function<void(const EngineStatus&)>;

  // The queue must outlive it.
  StatusKeeper(Queue& queue, Listener listener);

  EngineStatus status() const;
  // Throws ModelUnavailable unless it takes requests for the model in this slot.
  void require_open(size_t slot) const;

  // Also tells the listener of a change. Once it has failed or stopped, nothing changes.
  void announce(const EngineStatus& status, std::exception_ptr error = nullptr);
  void begin_draining();
  void stop();

  // Both rethrow a failure.
  EngineState wait_until_started(const std::stop_token& stop);
  void wait_until_final(const std::stop_token& stop);

  // Runs until stopped, on a thread of its own.
  void watch_for_stalls(net::Pulse& pulse, const std::stop_token& stop);

 private:
  bool set(const EngineStatus& status, std::exception_ptr error);
  void adjust_queue();
  bool is_final() const {
    return status_.state == EngineState::failed || status_.state == EngineState::stopped;
  }

  Queue& queue_;
  const Listener listener_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  EngineStatus status_{EngineState::starting, "starting"};
  std::exception_ptr error_;
  bool was_ready_ = false;
  bool is_stalled_ = false;
  bool is_draining_ = false;
};

}  // namespace bramble
