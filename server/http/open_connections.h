#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

namespace bramble {

class Connection;

// All connections of a server, and the memory that their request bodies share. Thread-safe.
class OpenConnections {
 public:
  void add(Connection& connection);
  void remove(Connection& connection);

  // Frees a thread by ending the connection that has kept the server waiting longest, if any is that slow.
  void evict_slowest();
  // Makes every read end at once, idle keep-alives included.
  void stop_reading();

  // `held` is one body's part of the budget. A body that does not fit loses its part in the same step, so
  // that of many at once some always finish.
  bool grow_body(size_t& held, size_t bytes);
  void release_body(size_t& held);

 private:
  std::mutex mutex_;
  std::vector<Connection*> connections_;
  size_t body_bytes_ = 0;
};

}  // namespace bramble
