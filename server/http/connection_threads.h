#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

namespace bramble {

// A thread for each connection. Waiting, streaming and idle clients all hold one, so a fixed pool would
// either starve /health or sit unused.
class ConnectionThreads {
 public:
  // `make_room` is called again and again while a connection waits for a thread.
  ConnectionThreads(size_t limit, std::function<void()> make_room)
      : limit_(limit), make_room_(std::move(make_room)) {}
  ~ConnectionThreads() { join(); }

  // Waits while `limit` threads run, which leaves further clients in the kernel's backlog.
  void start(const std::function<void()>& serve);
  void join();

 private:
  const size_t limit_;
  const std::function<void()> make_room_;
  std::mutex mutex_;
  std::condition_variable one_finished_;
  std::list<std::jthread> running_;
  std::list<std::jthread> finished_;
};

}  // namespace bramble
