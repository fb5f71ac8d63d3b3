#include "engine/cluster/loading/transfer.h"

#include <spdlog/spdlog.h>
#include <xxhash.h>

#include <algorithm>

#include "engine/kernels/layout.h"

namespace bramble {
namespace {

constexpr std::byte holds_slice{0xFF};

[[noreturn]] void refuse_spoilt_weights() {
  throw std::runtime_error("the weights were damaged on their way from the root");
}

// The checksums of the strips that a worker has, piece after piece, and 0 for those that it lacks.
class Inventory {
 public:
  explicit Inventory(const std::vector<Piece>& pieces) {
    for (const Piece& piece : pieces) starts_.push_back(starts_.back() + piece.strips());
    checksums_.resize(starts_.back());
  }

  std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(checksums_)); }
  std::span<uint64_t> of(size_t piece) {
    return std::span(checksums_).subspan(starts_[piece], starts_[piece + 1] - starts_[piece]);
  }

 private:
  std::vector<size_t> starts_{0};
  std::vector<uint64_t> checksums_;
};

// Of `count` strips, the runs of those that are chosen.
template <class IsChosen>
std::vector<Range> runs_of_strips(size_t count, const IsChosen& is_chosen) {
  std::vector<Range> runs;
  for (size_t i = 0; i < count; ++i) {
    if (!is_chosen(i)) continue;
    if (runs.empty() || runs.back().end != i) runs.push_back({i, i});
    ++runs.back().end;
  }
  return runs;
}

std::vector<Range> runs_that_differ(std::span<const uint64_t> held, std::span<const uint64_t> truth) {
  return runs_of_strips(held.size(), [&](size_t i) { return held[i] != truth[i]; });
}

// Both ends derive from these two lists which strips travel, so the worker must know that they have the same.
uint64_t seal_of(std::span<const uint64_t> held, std::span<const uint64_t> truth) {
  return XXH3_64bits_withSeed(truth.data(), truth.size_bytes(), XXH3_64bits(held.data(), held.size_bytes()));
}

// Strips that a worker was sent.
struct Delivery {
  Piece piece;
  std::vector<uint64_t> checksums;
  std::vector<std::byte> bytes;
  bool replaces = false;  // strips of the shard cache

  void verify() const {
    for (size_t i = 0, offset = 0; i < checksums.size(); ++i) {
      const size_t size = piece.part({i, i + 1}).bytes;
      if (strip_checksum(std::span(bytes).subspan(offset, size)) != checksums[i]) refuse_spoilt_weights();
      offset += size;
    }
  }
};

// Returns how many of the strips in `held` were wrong.
size_t receive_piece(const Piece& piece, std::span<const uint64_t> held, const net::Mesh& mesh,
                     std::vector<Delivery>& deliveries) {
  std::vector<uint64_t> words(held.size() + 1);
  mesh.receive(0, std::as_writable_bytes(std::span(words)));
  const std::span truth = std::span(words).first(held.size());
  if (words.back() != seal_of(held, truth)) refuse_spoilt_weights();
  size_t wrong = 0;
  for (const Range run : runs_that_differ(held, truth)) {
    const Piece part = piece.part(run);
    const std::span sums = truth.subspan(run.begin, run.size());
    const size_t replaced = run.size() - std::ranges::count(held.subspan(run.begin, run.size()), uint64_t{0});
    deliveries.push_back(
        {part, {sums.begin(), sums.end()}, std::vector<std::byte>(part.bytes), replaced > 0});
    mesh.receive(0, deliveries.back().bytes);
    wrong += replaced;
  }
  return wrong;
}

// Stores what the cache has. The root's strips will overwrite any that prove wrong.
Inventory read_shard_cache(const std::vector<Piece>& pieces, const ShardCache& cache, Weights& weights,
                           ThreadPool& pool, const std::stop_token& alarm) {
  Inventory inventory(pieces);
  pool.run(pieces.size(), [&](size_t i) {
    if (alarm.stop_requested()) return;
    cache.read(pieces[i], [&](const Piece& strip, const std::byte* file_rows) {
      weights.store(strip, file_rows);
      inventory.of(i)[(strip.rows.begin - pieces[i].rows.begin) / strip_rows] =
          strip_checksum({file_rows, strip.bytes});
    });
  });
  return inventory;
}

std::vector<Piece> missing_from(Inventory& inventory, const std::vector<Piece>& pieces) {
  std::vector<Piece> missing;
  for (size_t index = 0; index < pieces.size(); ++index) {
    const std::span held = inventory.of(index);
    for (const Range run : runs_of_strips(held.size(), [&](size_t i) { return held[i] == 0; })) {
      missing.push_back(pieces[index].part(run));
    }
  }
  return missing;
}

}  // namespace

uint64_t total_bytes(const std::vector<Piece>& pieces) {
  uint64_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.bytes;
  return bytes;
}

void read_slice(const ModelReader& model, const std::vector<Piece>& pieces, Weights& weights,
                ThreadPool& pool, const std::stop_token& alarm, LoadProgress& progress) {
  pool.run(pieces.size(), [&](size_t i) {
    if (alarm.stop_requested()) return;
    weights.store(pieces[i], model.read(pieces[i]).data());
    progress.placed += pieces[i].bytes;
  });
}

void send_slice(ModelReader& model, const std::vector<Piece>& pieces, const net::Mesh& mesh, size_t rank,
                LoadProgress& progress) {
  std::byte answer{};
  mesh.receive(rank, {&answer, 1});
  if (answer == holds_slice) {
    progress.placed += total_bytes(pieces);
    return;
  }
  Inventory inventory(pieces);
  mesh.receive(rank, inventory.bytes());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    std::vector<std::byte> bytes;
    std::vector<uint64_t> words = model.checksums(piece, bytes);
    const std::vector<Range> runs = runs_that_differ(inventory.of(i), words);
    words.push_back(seal_of(inventory.of(i), words));
    mesh.send(rank, std::as_bytes(std::span(words)));
    if (!runs.empty() && bytes.empty()) bytes = model.read(piece);
    for (const Range run : runs) {
      const size_t size = piece.part(run).bytes;
      mesh.send(rank, std::span(bytes).subspan(piece.part({0, run.begin}).bytes, size));
      progress.sent += size;
    }
    progress.placed += piece.bytes;
  }
}

void decline_slice(const net::Mesh& mesh) {
  mesh.send(0, {&holds_slice, 1});
}

void receive_slice(const std::vector<Piece>& pieces, const net::Mesh& mesh, ShardCache& cache,
                   Weights& weights, ThreadPool& pool, const std::stop_token& alarm) {
  Inventory inventory = read_shard_cache(pieces, cache, weights, pool, alarm);
  const std::byte lacks_slice{};
  mesh.send(0, {&lacks_slice, 1});
  mesh.send(0, inventory.bytes());
  const std::vector<Piece> missing = missing_from(inventory, pieces);
  spdlog::info("{} of {} MB of weights are in the shard cache",
               (total_bytes(pieces) - total_bytes(missing)) / 1'000'000, total_bytes(pieces) / 1'000'000);
  cache.make_room(missing, pool.pulse());

  // One piece per thread at a time; the socket's buffer keeps the link busy while they are repacked.
  size_t wrong = 0;
  std::vector<Delivery> deliveries;
  for (size_t index = 0; index < pieces.size(); ++index) {
    wrong += receive_piece(pieces[index], inventory.of(index), mesh, deliveries);
    if (deliveries.size() < pool.size() && index + 1 < pieces.size()) continue;
    pool.run(deliveries.size(), [&](size_t i) {
      const Delivery& delivery = deliveries[i];
      delivery.verify();
      weights.store(delivery.piece, delivery.bytes.data());
      cache.write(delivery.piece, delivery.bytes.data(), delivery.replaces);
    });
    deliveries.clear();
  }
  if (wrong == 0) return;
  spdlog::warn("the shard cache had weights that are not the model's; {} strips were replaced", wrong);
}

}  // namespace bramble
