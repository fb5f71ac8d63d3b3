// Turns SIGINT and SIGTERM into a request to stop. A second signal ends the process at once.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <stop_token>

namespace bramble {

// A signal ended a command before it had its result.
class Interrupted : public std::exception {
 public:
  explicit Interrupted(int signal) : signal_(signal) {}

  const char* what() const noexcept override { return "interrupted"; }
  int exit_status() const { return 128 + signal_; }  // as shells report it

 private:
  int signal_;
};

using StoppableWork = std::function<void(const std::stop_token&)>;

// Call these before starting any thread. Once a stop is requested, the work may return or throw.

// For work that has a result. Throws Interrupted after a signal.
void run_interruptible(const StoppableWork& work);

// For a service, whose normal end is a signal. If the work outlasts that by more than `drain_time` and a
// short grace, the process says so and exits with status 1.
void run_until_signal(std::chrono::milliseconds drain_time, const StoppableWork& work);

// After those, lets the two signals end the process as they would any other.
void stop_catching_signals();

// While it lives, within one of those two, SIGINT stops only the current task, however often it comes.
class InterruptCatcher {
 public:
  // `stop` is the whole work's, and stops every task too.
  explicit InterruptCatcher(const std::stop_token& stop);
  ~InterruptCatcher();

  // The token of a new task.
  std::stop_token next();

 private:
  std::stop_token stop_;
  std::stop_callback<void (*)()> on_stop_;
};

}  // namespace bramble
