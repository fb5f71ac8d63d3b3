#include "server/commands/process/stop_signal.h"

#include <fmt/format.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/cpu/sleep.h"
#include "server/commands/process/console.h"

namespace bramble {
namespace {

// With the default drain time and last_lines_time, this stays within the 40 s that the services allow.
constexpr std::chrono::seconds shutdown_grace{5};

std::mutex task_mutex;
std::optional<std::stop_source> task_stop;  // while there is an InterruptCatcher

bool stop_task() {
  const std::lock_guard lock(task_mutex);
  if (task_stop) task_stop->request_stop();
  return task_stop.has_value();
}

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

// Threads inherit the blocked signals, so only the watcher receives them and no system call is interrupted.
class SignalWatcher {
 public:
  SignalWatcher() {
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

  const sigset_t signals_ = stop_signals();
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

// Ends the process unless the work is `done` within `time` of the `stop`. No thread can be made to return
// from a hung disk, so nothing is destroyed.
void enforce_deadline(const std::stop_token& done, const std::stop_token& stop,
                      std::chrono::milliseconds time) {
  // It polls, since a callback would come after others, which may be stuck too.
  while (!stop.stop_requested() && !done.stop_requested()) {
    sleep_unless_stopped(std::chrono::milliseconds(250), done);
  }
  sleep_unless_stopped(time, done);
  if (done.stop_requested()) return;
  print_error(fmt::format("a thread is still busy or stuck {:g} s after the signal; ending without it",
                          std::chrono::duration<double>(time).count()));
  flush_console(std::chrono::steady_clock::now() + last_lines_time);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

void run_interruptible(const StoppableWork& work) {
  if (const int signal = run_watched(work)) throw Interrupted(signal);
}

void run_until_signal(std::chrono::milliseconds drain_time, const StoppableWork& work) {
  run_watched([&](const std::stop_token& stop) {
    const std::jthread deadline(enforce_deadline, stop, drain_time + shutdown_grace);
    work(stop);
  });
}

void stop_catching_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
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
