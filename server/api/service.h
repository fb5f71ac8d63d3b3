// What all routes share: the metrics, and the engine, once there is one.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "engine/engine.h"
#include "server/api/metrics.h"
#include "server/api/parsed_request.h"

namespace bramble {

// Thread-safe.
class Service {
 public:
  explicit Service(RequestDefaults defaults) : defaults_(std::move(defaults)) {}

  void set_startup_status(std::string reason);
  void attach(std::shared_ptr<Engine> engine);
  void begin_shutdown() { shutting_down_ = true; }
  bool is_shutting_down() const { return shutting_down_; }

  // Both throw a 503 ApiError with the reason. The engine need not be ready.
  std::shared_ptr<Engine> engine() const;
  void check_not_shutting_down() const;

  // Hold this while a body becomes a prompt and a grammar. That can take a thousand times the body's size in
  // memory, so requests take turns.
  std::unique_lock<std::mutex> wait_for_turn() const { return std::unique_lock(turn_); }

  // Null while there is none.
  std::shared_ptr<Engine> engine_if_any() const;

  const RequestDefaults& defaults() const { return defaults_; }
  Metrics& metrics() { return metrics_; }
  int64_t start_time() const { return start_time_; }

 private:
  const RequestDefaults defaults_;
  Metrics metrics_;
  const int64_t start_time_ = std::time(nullptr);
  std::atomic<bool> shutting_down_ = false;
  mutable std::mutex turn_;
  mutable std::mutex mutex_;  // guards the next two
  std::string startup_status_ = "starting";
  std::shared_ptr<Engine> engine_;
};

}  // namespace bramble
