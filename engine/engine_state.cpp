#include "engine/engine_state.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "engine/cluster/stall_timer.h"
#include "engine/cpu/sleep.h"
#include "engine/model/evaluator.h"

namespace bramble {
namespace {

constexpr std::chrono::milliseconds stall_check_interval{250};
// How long accepted requests wait for a root that is stuck.
constexpr auto stall_patience = 3 * net::stall_limit;
constexpr const char* shutting_down = "the server is shutting down";

std::string root_stall_message() {
  return fmt::format(
      "the root is stuck: it has made no progress for over {} seconds; check its disk and its memory",
      net::stall_limit.count());
}

}  // namespace

StatusKeeper::StatusKeeper(Queue& queue, Listener listener) : queue_(queue), listener_(std::move(listener)) {
  adjust_queue();
}

EngineStatus StatusKeeper::status() const {
  const std::lock_guard lock(mutex_);
  if (is_draining_) return {EngineState::draining, shutting_down};
  return is_stalled_ && !is_final() ? EngineStatus{EngineState::stalled, root_stall_message()} : status_;
}

void StatusKeeper::require_open(size_t slot) const {
  const EngineStatus now = status();
  const std::lock_guard lock(mutex_);
  if (now.takes_requests() || (now.state == EngineState::starting && was_ready_ && slot > 0)) return;
  throw ModelUnavailable(now.message);
}

void StatusKeeper::announce(const EngineStatus& status, std::exception_ptr error) {
  if (set(status, std::move(error)) && listener_) listener_(status);
}

void StatusKeeper::begin_draining() {
  const std::lock_guard lock(mutex_);
  is_draining_ = true;
}

void StatusKeeper::stop() {
  set({EngineState::stopped, shutting_down}, nullptr);
}

bool StatusKeeper::set(const EngineStatus& status, std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (is_final() || (status.state == status_.state && status.message == status_.message)) return false;
  status_ = status;
  error_ = std::move(error);
  was_ready_ = was_ready_ || status.state == EngineState::ready;
  adjust_queue();
  changed_.notify_all();
  return true;
}

// That the nodes cannot hold the default model says nothing of the others.
void StatusKeeper::adjust_queue() {
  if (status_.takes_requests()) return queue_.open();
  const bool spares_others = was_ready_ && status_.state == EngineState::starting;
  queue_.close(status_.message, spares_others ? std::optional<size_t>(0) : std::nullopt);
}

EngineState StatusKeeper::wait_until_started(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return status_.state != EngineState::starting; });
  if (error_) std::rethrow_exception(error_);
  return status_.state;
}

void StatusKeeper::wait_until_final(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return is_final(); });
  if (error_) std::rethrow_exception(error_);
}

// The root has no stand-in, so all that can be done is to say so, and to keep nobody waiting for ever.
void StatusKeeper::watch_for_stalls(net::Pulse& pulse, const std::stop_token& stop) {
  StallTimer timer(pulse);
  for (; !stop.stop_requested(); sleep_unless_stopped(stall_check_interval, stop)) {
    const net::Clock::duration silence = timer.look();
    const std::lock_guard lock(mutex_);
    if (is_final()) return;
    const bool was_stalled = std::exchange(is_stalled_, silence >= net::stall_limit);
    if (is_stalled_ && !was_stalled) spdlog::warn("{}", root_stall_message());
    if (silence >= stall_patience) queue_.close(root_stall_message());
    if (is_stalled_ || !was_stalled) continue;
    spdlog::info("the root moves again");
    adjust_queue();
  }
}

}  // namespace bramble
