#pragma once

#include <utility>

#include "engine/store/store.h"

namespace bramble {

class MemoryStore final : public Store {
 private:
  void write(const StoreKey& key, StoredBytes bytes) override { pieces_[key] = std::move(bytes); }
  StoredBytes read(const StoreKey& key, size_t /*bytes*/) override { return pieces_.at(key); }
  void erase(const StoreKey& key) override { pieces_.erase(key); }

  std::map<StoreKey, StoredBytes> pieces_;
};

}  // namespace bramble
