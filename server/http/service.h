// What all routes share: the engine, once there is one.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <memory>
#include <mutex>
#include <string>

#include "engine/engine.h"

namespace bramble {

// Thread-safe.
class Service {
 public:
  void set_startup_status(std::string reason);
  void attach(std::shared_ptr<Engine> engine);
  void begin_shutdown() { shutting_down_ = true; }
  bool is_shutting_down() const { return shutting_down_; }

  // Both throw a 503 ApiError with the reason. The engine need not be ready.
  std::shared_ptr<Engine> engine() const;
  void check_not_shutting_down() const;

  int64_t start_time() const { return start_time_; }

 private:
  const int64_t start_time_ = std::time(nullptr);
  std::atomic<bool> shutting_down_ = false;
  mutable std::mutex mutex_;
  std::string startup_status_ = "starting";
  std::shared_ptr<Engine> engine_;
};

}  // namespace bramble
