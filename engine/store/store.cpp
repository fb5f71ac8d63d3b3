#include "engine/store/store.h"

#include <utility>

namespace bramble {
namespace {

// A page of memory, or a block of a disk with the file's header.
uint64_t room_for(uint64_t bytes) {
  return bytes + 4096;
}

}  // namespace

void Store::limit(uint64_t bytes) {
  limit_ = bytes;
  while (bytes_ > limit_) drop(std::get<StoreKey>(*by_age_.begin()));
}

void Store::limit(uint64_t bytes, const StoreKey& used) {
  limit_ = bytes;
  if (!make_room_for(0) && entries_.contains(used)) drop(used);
}

bool Store::touch(const StoreKey& key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return false;
  by_age_.erase(age_of(key, std::exchange(found->second.use, latest_use_)));
  by_age_.insert(age_of(key, latest_use_));
  note_use(key);
  return true;
}

bool Store::make_room(uint64_t bytes) {
  return room_for(bytes) <= limit_ && make_room_for(room_for(bytes));
}

bool Store::make_room_for(uint64_t room) {
  while (bytes_ + room > limit_) {
    const auto& [use, order, key] = *by_age_.begin();
    if (use == latest_use_) return false;
    drop(key);
  }
  return true;
}

void Store::enter(const StoreKey& key, uint64_t bytes) {
  if (!entries_.try_emplace(key, Entry{room_for(bytes), latest_use_}).second) return;
  by_age_.insert(age_of(key, latest_use_));
  bytes_ += room_for(bytes);
}

void Store::put(const StoreKey& key, StoredBytes bytes) {
  const size_t size = bytes->size();
  write(key, std::move(bytes));
  enter(key, size);
}

StoredBytes Store::get(const StoreKey& key, size_t bytes) {
  if (!touch(key)) return nullptr;
  StoredBytes found = read(key, bytes);
  if (!found) drop(key);
  return found;
}

void Store::drop(StoreKey key) {
  const Entry entry = entries_.extract(key).mapped();
  by_age_.erase(age_of(key, entry.use));
  bytes_ -= entry.bytes;
  erase(key);
}

}  // namespace bramble
