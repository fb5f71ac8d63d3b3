#include "server/commands/process/stop_signal.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <thread>

namespace bramble {
namespace {

std::mutex task_mutex;
std::optional<std::stop_source> task_stop;  // while there is an InterruptCatcher

bool stop_task() {
  const std::lock_guard lock(task_mutex);
  if (task_stop) task_stop->request_stop();
  return task_stop.has_value();
}

// Threads inherit the blocked signals, so only the watcher receives them and no system call is interrupted.
class SignalWatcher {
 public:
  SignalWatcher() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    thread_ = std::thread([this] { watch(); });
  }

  ~SignalWatcher() {
    finished_ = true;
    pthread_kill(thread_.native_handle(), SIGINT);
    thread_.join();
  }

  std::stop_token token() const { return stop_.get_token(); }
  int received() const { return received_; }  // 0 for none

 private:
  void watch() {
    int signal = 0;
    while (sigwait(&signals_, &signal) == 0 && !finished_) {
      if (signal == SIGINT && stop_task()) continue;
      if (received_.exchange(signal) != 0) std::_Exit(Interrupted(signal).exit_status());
      stop_.request_stop();
    }
  }

  sigset_t signals_{};
  std::stop_source stop_;
  std::atomic<int> received_ = 0;
  std::atomic<bool> finished_ = false;
  std::thread thread_;
};

// Returns the signal that stopped the work, or 0.
int run_watched(const StoppableWork& work) {
  SignalWatcher watcher;
  try {
    work(watcher.token());
  } catch (const std::exception&) {
    if (watcher.received() == 0) throw;
  }
  return watcher.received();
}

}  // namespace

void run_interruptible(const StoppableWork& work) {
  if (const int signal = run_watched(work)) throw Interrupted(signal);
}

void run_until_signal(const StoppableWork& work) {
  run_watched(work);
}

InterruptCatcher::InterruptCatcher(const std::stop_token& stop)
    : stop_(stop), on_stop_(stop, +[] { stop_task(); }) {
  next();
}

InterruptCatcher::~InterruptCatcher() {
  const std::lock_guard lock(task_mutex);
  task_stop.reset();
}

std::stop_token InterruptCatcher::next() {
  const std::lock_guard lock(task_mutex);
  task_stop.emplace();
  return stop_.stop_requested() ? stop_ : task_stop->get_token();
}

}  // namespace bramble
