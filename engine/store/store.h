// Keeps pieces of saved state under keys, within a limit of bytes. What was used longest ago gives way.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "engine/cpu/pages.h"

namespace bramble {

struct StoreKey {
  std::array<uint8_t, 32> hash{};  // of all that decides the piece's bits
  uint64_t end = 0;                // the position at which it ends

  auto operator<=>(const StoreKey&) const = default;
};

using StoredBytes = std::shared_ptr<const Pages>;

// Used from one thread, `bytes` apart.
class Store {
 public:
  virtual ~Store() = default;

  uint64_t bytes() const { return bytes_; }
  bool is_empty() const { return entries_.empty(); }
  void limit(uint64_t bytes);

  // Like the other, but it spares the pieces of the present use, and drops only `used` among those.
  void limit(uint64_t bytes, const StoreKey& used);

  // Begins the work on one text, or several. Its pieces do not give way to each other, and later their ends
  // go first, as a piece is useless without those before it.
  void begin_use() { ++latest_use_; }
  bool has(const StoreKey& key) const { return entries_.contains(key) && is_there(key); }
  // Counts the piece as part of the present use. Returns whether there is one.
  bool touch(const StoreKey& key);
  // Drops the pieces of earlier uses until one of this size fits. Returns false if it does not.
  bool make_room(uint64_t bytes);
  // After make_room.
  void put(const StoreKey& key, StoredBytes bytes);
  // Null if it is missing, or damaged, in which case it is dropped.
  StoredBytes get(const StoreKey& key, size_t bytes);

  // Waits briefly for earlier writes. Returns whether the next one would be taken at once.
  virtual bool is_ready() { return true; }

 protected:
  // Counts a piece that has been written, or was found on the disk.
  void enter(const StoreKey& key, uint64_t bytes);

 private:
  struct Entry {
    uint64_t bytes;
    uint64_t use;
  };
  using Age = std::tuple<uint64_t, uint64_t, StoreKey>;

  static Age age_of(const StoreKey& key, uint64_t use) { return {use, ~key.end, key}; }
  bool make_room_for(uint64_t room);
  void drop(StoreKey key);

  virtual void write(const StoreKey& key, StoredBytes bytes) = 0;
  virtual StoredBytes read(const StoreKey& key, size_t bytes) = 0;
  virtual void erase(const StoreKey& key) = 0;
  virtual bool is_there(const StoreKey& /*key*/) const { return true; }
  virtual void note_use(const StoreKey& /*key*/) {}

  std::map<StoreKey, Entry> entries_;
  std::set<Age> by_age_;
  uint64_t latest_use_ = 0;
  uint64_t limit_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace bramble
