#include "server/api/service.h"

#include <utility>

#include "server/api/api_error.h"

namespace bramble {

void Service::set_startup_status(std::string reason) {
  const std::lock_guard lock(mutex_);
  startup_status_ = std::move(reason);
}

void Service::attach(std::shared_ptr<Engine> engine) {
  const std::lock_guard lock(mutex_);
  engine_ = std::move(engine);
}

std::shared_ptr<Engine> Service::engine() const {
  check_not_shutting_down();
  const std::lock_guard lock(mutex_);
  if (!engine_) throw unavailable(startup_status_);
  return engine_;
}

std::shared_ptr<Engine> Service::engine_if_any() const {
  const std::lock_guard lock(mutex_);
  return engine_;
}

void Service::check_not_shutting_down() const {
  if (shutting_down_) throw unavailable("the server is shutting down");
}

}  // namespace bramble
