// Copies of cached prefixes away from the nodes, so that they outlast a plan: in the root's memory, and on
// its disk.
//
// A text is stored in chunks of keys and values. Each chunk's key is a hash of the model, the salt and all
// tokens up to its end, so texts that start alike share their chunks. An "end" holds the positions after the
// last whole chunk, and the fixed state there. A model with a fixed state can go on only from an end.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/model/evaluator.h"
#include "engine/store/store.h"

namespace bramble {

// Either may be null.
struct Stores {
  Store* memory = nullptr;
  Store* disk = nullptr;
};

struct CachedText {
  std::span<const Token> tokens;
  const std::string& salt;
};

// The last two throw ModelUnavailable. They ask `go_on` between pieces.
class PrefixStore {
 public:
  using GoOn = std::function<bool()>;
  // Of the store in memory, once the sequence has so many positions.
  using MemoryLimit = std::function<uint64_t(size_t)>;

  static constexpr size_t chunk_positions = 64;

  PrefixStore(Evaluator& evaluator, Stores stores) : evaluator_(evaluator), stores_(stores) {}

  // The longest start of the text that it could load.
  size_t find(CachedText text) const;
  // Adds the rest of the text, which `find` found, to a sequence that has its first `held` tokens, in whole
  // chunks. Returns the sequence's length, which falls short if a piece is damaged.
  size_t load(size_t sequence, CachedText text, size_t held, const MemoryLimit& memory_limit,
              const GoOn& go_on);
  // After Store::begin_use: stores what `store` lacks of a sequence, as far as it has room. The sequence can
  // be resumed at `ends`, which are in order. Returns false if it was interrupted.
  bool save(Store& store, size_t sequence, CachedText text, std::span<const size_t> ends, const GoOn& go_on);

 private:
  struct Piece {
    StoreKey key;
    StateRun run;
  };
  class Chain;

  bool has_fixed_state() const { return evaluator_.cache_room().has_fixed_state(); }
  bool has(const StoreKey& key) const;
  bool put(Store& store, size_t sequence, const Piece& piece);
  StoredBytes get(const Piece& piece) const;
  std::vector<Piece> pieces_to_save(const Store& store, CachedText text, std::span<const size_t> ends) const;

  Evaluator& evaluator_;
  Stores stores_;
};

}  // namespace bramble
