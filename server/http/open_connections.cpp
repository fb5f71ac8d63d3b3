#include "server/http/open_connections.h"

#include <algorithm>
#include <utility>

#include "server/http/connection.h"
#include "server/http/limits.h"

namespace bramble {

void OpenConnections::add(Connection& connection) {
  const std::lock_guard lock(mutex_);
  connections_.push_back(&connection);
}

void OpenConnections::remove(Connection& connection) {
  const std::lock_guard lock(mutex_);
  std::erase(connections_, &connection);
}

void OpenConnections::evict_slowest() {
  const std::lock_guard lock(mutex_);
  const auto slowest = std::ranges::min_element(connections_, {}, &Connection::awaited_since);
  if (slowest == connections_.end()) return;
  if ((*slowest)->awaited_since() < Connection::Clock::now() - crowded_client_delay) (*slowest)->evict();
}

void OpenConnections::stop_reading() {
  const std::lock_guard lock(mutex_);
  for (const Connection* connection : connections_) connection->stop_reading();
}

bool OpenConnections::grow_body(size_t& held, size_t bytes) {
  const std::lock_guard lock(mutex_);
  held += bytes;
  body_bytes_ += bytes;
  if (body_bytes_ <= body_budget_bytes) return true;
  body_bytes_ -= std::exchange(held, 0);
  return false;
}

void OpenConnections::release_body(size_t& held) {
  const std::lock_guard lock(mutex_);
  body_bytes_ -= std::exchange(held, 0);
}

}  // namespace bramble
