#include "engine/generate/prefix_store.h"

#include <openssl/sha.h>

#include <algorithm>
#include <system_error>

namespace bramble {
namespace {

// A fixed state takes tens of megabytes, so the disk gets another only where that saves so many tokens.
constexpr size_t least_positions_between_ends_on_disk = 256;

using Hash = decltype(StoreKey::hash);

// It is cryptographic, so that no prompt can be made to find another's state.
Hash hash_of(const Hash& before, char kind, std::span<const std::byte> bytes) {
  std::vector<uint8_t> input(before.size() + 1 + bytes.size(), static_cast<uint8_t>(kind));
  std::ranges::copy(before, input.begin());
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(input)).last(bytes.size()).begin());
  Hash hash;
  SHA256(input.data(), input.size(), hash.data());
  return hash;
}

}  // namespace

// The pieces of one text.
class PrefixStore::Chain {
 public:
  Chain(const std::string& state_id, CachedText text)
      : tokens_(text.tokens),
        hashes_{hash_of(hash_of({}, 'm', std::as_bytes(std::span(state_id))), 's',
                        std::as_bytes(std::span(text.salt)))} {
    for (size_t begin = 0; begin + chunk_positions <= tokens_.size(); begin += chunk_positions) {
      hashes_.push_back(hash_of(hashes_.back(), 'c', std::as_bytes(tokens_.subspan(begin, chunk_positions))));
    }
  }

  size_t chunks() const { return hashes_.size() - 1; }

  Piece chunk(size_t index) const {
    const Range positions = Range{index, index + 1}.times(chunk_positions);
    return {{hashes_[index + 1], positions.end}, {positions}};
  }

  Piece end_at(size_t position) const {
    const Range rest{position / chunk_positions * chunk_positions, position};
    const auto tokens = std::as_bytes(tokens_.subspan(rest.begin, rest.size()));
    return {{hash_of(hashes_[position / chunk_positions], 'e', tokens), position}, {rest, true}};
  }

 private:
  std::span<const Token> tokens_;
  std::vector<Hash> hashes_;  // before the first chunk, and after each
};

bool PrefixStore::has(const StoreKey& key) const {
  return (stores_.memory != nullptr && stores_.memory->has(key)) ||
         (stores_.disk != nullptr && stores_.disk->has(key));
}

StoredBytes PrefixStore::get(const Piece& piece) const {
  for (Store* store : {stores_.memory, stores_.disk}) {
    if (store == nullptr) continue;
    if (StoredBytes bytes = store->get(piece.key, evaluator_.saved_bytes(piece.run))) return bytes;
  }
  return nullptr;
}

size_t PrefixStore::find(CachedText text) const {
  const auto is_empty = [](const Store* store) { return store == nullptr || store->is_empty(); };
  if (is_empty(stores_.memory) && is_empty(stores_.disk)) return 0;
  const Chain chain(evaluator_.state_id(), text);
  size_t chunks = 0;
  while (chunks < chain.chunks() && has(chain.chunk(chunks).key)) ++chunks;
  const size_t sure = has_fixed_state() ? 0 : chunks * chunk_positions;
  size_t position = std::min(text.tokens.size(), (chunks + 1) * chunk_positions - 1);
  while (position > sure && !has(chain.end_at(position).key)) --position;
  return position;
}

size_t PrefixStore::load(size_t sequence, CachedText text, size_t held, const MemoryLimit& memory_limit,
                         const GoOn& go_on) {
  const Chain chain(evaluator_.state_id(), text);
  std::vector<Piece> pieces;
  for (size_t i = held / chunk_positions; i < chain.chunks(); ++i) pieces.push_back(chain.chunk(i));
  if (has_fixed_state() || text.tokens.size() % chunk_positions > 0) {
    pieces.push_back(chain.end_at(text.tokens.size()));
  }
  for (Store* store : {stores_.memory, stores_.disk}) {
    if (store == nullptr) continue;
    store->begin_use();
    for (const Piece& piece : pieces) store->touch(piece.key);
  }
  for (const Piece& piece : pieces) {
    const StoredBytes bytes = go_on() ? get(piece) : nullptr;
    if (!bytes) return has_fixed_state() ? evaluator_.resume(sequence, sequence, 0) : held;
    evaluator_.load(sequence, piece.run, {bytes->data(), bytes->size()});
    held = piece.key.end;
    if (stores_.memory != nullptr) stores_.memory->limit(memory_limit(held), piece.key);
  }
  return held;
}

// In the order of their positions, so that whatever start of them fits is of use.
std::vector<PrefixStore::Piece> PrefixStore::pieces_to_save(const Store& store, CachedText text,
                                                            std::span<const size_t> ends) const {
  const Chain chain(evaluator_.state_id(), text);
  const bool is_disk = &store == stores_.disk;
  std::vector<Piece> pieces;
  size_t covered = 0;  // by an end
  for (const size_t position : ends) {
    if (is_disk && !has_fixed_state()) break;
    if (is_disk) {
      const size_t least = position - std::min(position, least_positions_between_ends_on_disk - 1);
      size_t near = position;
      while (near > std::max(least, covered) && !store.has(chain.end_at(near).key)) --near;
      const bool is_stored = store.has(chain.end_at(near).key);
      if (!is_stored &&
          position < covered + (covered > 0 ? least_positions_between_ends_on_disk : chunk_positions)) {
        continue;
      }
      covered = is_stored ? near : position;
    } else {
      covered = position;
    }
    pieces.push_back(chain.end_at(covered));
  }
  const size_t chunks = has_fixed_state() ? covered / chunk_positions : chain.chunks();
  for (size_t i = 0; i < chunks; ++i) pieces.push_back(chain.chunk(i));
  std::ranges::sort(pieces, {},
                    [](const Piece& piece) { return std::pair(piece.key.end, piece.run.has_fixed_state); });
  return pieces;
}

bool PrefixStore::save(Store& store, size_t sequence, CachedText text, std::span<const size_t> ends,
                       const GoOn& go_on) {
  const std::vector<Piece> pieces = pieces_to_save(store, text, ends);
  for (const Piece& piece : pieces) store.touch(piece.key);
  for (const Piece& piece : pieces) {
    if (store.has(piece.key)) continue;
    do {
      if (!go_on()) return false;
    } while (!store.is_ready());
    if (!put(store, sequence, piece)) break;
  }
  return true;
}

// Returns false if there is no room, or the system refuses the memory or the thread. A copy is never worth a
// failure.
bool PrefixStore::put(Store& store, size_t sequence, const Piece& piece) try {
  const size_t size = evaluator_.saved_bytes(piece.run);
  if (!store.make_room(size)) return false;
  StoredBytes bytes = stores_.memory != nullptr ? stores_.memory->get(piece.key, size) : nullptr;
  if (!bytes) {
    bytes = std::make_shared<Pages>(size, Pages::Size::huge);
    evaluator_.save(sequence, piece.run, {bytes->data(), size});
  }
  store.put(piece.key, std::move(bytes));
  return true;
} catch (const OutOfMemory&) {
  return false;
} catch (const std::bad_alloc&) {
  return false;
} catch (const std::system_error&) {
  return false;
}

}  // namespace bramble
