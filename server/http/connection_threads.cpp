#include "server/http/connection_threads.h"

#include <chrono>
#include <system_error>

namespace bramble {

void ConnectionThreads::start(const std::function<void()>& serve) {
  std::unique_lock lock(mutex_);
  while (running_.size() >= limit_) {
    make_room_();
    one_finished_.wait_for(lock, std::chrono::milliseconds(20));
  }
  finished_.clear();
  const auto thread = running_.emplace(running_.end());
  try {
    *thread = std::jthread([this, thread, serve] {
      serve();
      const std::lock_guard finishing(mutex_);
      finished_.splice(finished_.end(), running_, thread);
      one_finished_.notify_all();
    });
  } catch (const std::system_error&) {
    // The system is out of threads. Only `serve` can close the connection.
    running_.erase(thread);
    lock.unlock();
    serve();
  }
}

void ConnectionThreads::join() {
  std::unique_lock lock(mutex_);
  one_finished_.wait(lock, [&] { return running_.empty(); });
  finished_.clear();
}

}  // namespace bramble
