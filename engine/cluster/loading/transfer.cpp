#include "engine/cluster/loading/transfer.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "engine/kernels/layout.h"

namespace bramble {
namespace {

// Which strips of a slice a worker has: a byte for each, piece after piece.
class Inventory {
 public:
  Inventory(const std::vector<Piece>& pieces, bool has_all) : pieces_(pieces) {
    for (const Piece& piece : pieces) {
      starts_.push_back(flags_.size());
      flags_.resize(flags_.size() + piece.strips(), has_all ? present : std::byte{});
    }
  }

  std::span<std::byte> bytes() { return flags_; }

  void add(size_t piece, const Piece& strip) {
    flags_[starts_[piece] + (strip.rows.begin - pieces_[piece].rows.begin) / strip_rows] = present;
  }

  std::vector<Piece> missing() const {
    std::vector<Piece> runs;
    for (size_t index = 0; index < pieces_.size(); ++index) {
      const std::byte* flags = &flags_[starts_[index]];
      const std::byte* end = flags + pieces_[index].strips();
      for (const std::byte* next = flags; (next = std::find(next, end, std::byte{})) != end;) {
        const auto first = static_cast<size_t>(next - flags);
        next = std::find(next, end, present);
        runs.push_back(pieces_[index].part({first, static_cast<size_t>(next - flags)}));
      }
    }
    return runs;
  }

 private:
  static constexpr std::byte present{1};

  const std::vector<Piece>& pieces_;
  std::vector<size_t> starts_;
  std::vector<std::byte> flags_;
};

std::vector<std::byte> read_piece(const ModelDescription& model, const Piece& piece) {
  std::vector<std::byte> bytes(piece.bytes);
  model.tensors.at(piece.tensor).read_rows(piece.rows.begin, piece.rows.size(), bytes.data());
  return bytes;
}

}  // namespace

uint64_t total_bytes(const std::vector<Piece>& pieces) {
  uint64_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.bytes;
  return bytes;
}

void read_slice(const ModelDescription& model, const std::vector<Piece>& pieces, Weights& weights,
                ThreadPool& pool, const std::stop_token& alarm, LoadProgress& progress) {
  pool.for_each(pieces.size(), [&](size_t i) {
    if (alarm.stop_requested()) return;
    weights.store(pieces[i], read_piece(model, pieces[i]).data());
    progress.placed += pieces[i].bytes;
  });
}

void send_slice(const ModelDescription& model, const std::vector<Piece>& pieces, const net::Mesh& mesh,
                size_t rank, LoadProgress& progress) {
  Inventory inventory(pieces, false);
  mesh.receive(rank, inventory.bytes());
  const std::vector<Piece> missing = inventory.missing();
  progress.placed += total_bytes(pieces) - total_bytes(missing);
  for (const Piece& piece : missing) {
    mesh.send(rank, read_piece(model, piece));
    progress.placed += piece.bytes;
    progress.sent += piece.bytes;
  }
}

void decline_slice(const std::vector<Piece>& pieces, const net::Mesh& mesh) {
  mesh.send(0, Inventory(pieces, true).bytes());
}

void receive_slice(const std::vector<Piece>& pieces, const net::Mesh& mesh, ShardCache& cache,
                   Weights& weights, ThreadPool& pool, const std::stop_token& alarm) {
  Inventory inventory(pieces, false);
  pool.for_each(pieces.size(), [&](size_t i) {
    if (alarm.stop_requested()) return;
    cache.read(pieces[i], [&](const Piece& strip, const std::byte* file_rows) {
      weights.store(strip, file_rows);
      inventory.add(i, strip);
    });
  });
  mesh.send(0, inventory.bytes());
  const std::vector<Piece> missing = inventory.missing();
  spdlog::info("{} of {} MB of weights are in the shard cache",
               (total_bytes(pieces) - total_bytes(missing)) / 1'000'000, total_bytes(pieces) / 1'000'000);
  cache.make_room(missing);

  // One piece per thread at a time; the socket's buffer keeps the link busy while they are repacked.
  std::vector<std::vector<std::byte>> buffers(pool.size());
  for (size_t first = 0; first < missing.size(); first += buffers.size()) {
    const size_t count = std::min(buffers.size(), missing.size() - first);
    for (size_t i = 0; i < count; ++i) {
      buffers[i].resize(missing[first + i].bytes);
      mesh.receive(0, buffers[i]);
    }
    pool.run(count, [&](size_t i) {
      weights.store(missing[first + i], buffers[i].data());
      cache.write(missing[first + i], buffers[i].data());
    });
  }
}

}  // namespace bramble
