// A worker's weights on its own disk, so that a later start need not send them again.
//
// A model is one sparse file, shards/v1/ID. Every strip of 32 rows has a fixed slot in it, whatever the plan:
// a checksum, then the rows as the root sent them. The checksum also covers the model and the place, so a
// hole, a torn write and a stray file all read as missing, and there is no index to keep in step. Whether the
// rows are the model's is for the root to say (transfer.h).
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "engine/cluster/loading/model_id.h"
#include "engine/io/file.h"
#include "engine/model/weights.h"
#include "net/pulse.h"

namespace bramble {

struct ShardCacheOptions {
  std::filesystem::path cache_dir;
  uint64_t max_bytes = 0;  // for all models together; 0 turns the cache off
};

// Never throws for a fault of the disk: it warns, and holds less.
class ShardCache {
 public:
  ShardCache(const ShardCacheOptions& options, const ModelId& model, const ModelConfig& config,
             const Slice& slice);

  // Calls found(strip, its rows) for each strip of `piece` that is there and sound. Thread-safe.
  void read(const Piece& piece, const std::function<void(const Piece&, const std::byte*)>& found) const;

  // Evicts what it must for these: other models, the least recently used first, then rows outside the slice.
  void make_room(const std::vector<Piece>& pieces, net::Pulse& pulse);
  // Does nothing once that room is used up, unless it `replaces` rows that are there. Thread-safe.
  void write(const Piece& piece, const std::byte* file_rows, bool replaces);

 private:
  struct Slots {
    uint64_t first;  // offset in the file
    uint64_t bytes;  // of each
    uint64_t count;
    Range own_rows;

    uint64_t of_row(size_t row) const;
  };

  void open();
  uint64_t checksum(const Piece& strip, const std::byte* file_rows) const;
  uint64_t cost_of(const Piece& piece) const;
  uint64_t room() const;
  void drop_foreign_rows(net::Pulse& pulse) const;

  ShardCacheOptions options_;
  ModelId model_;
  std::filesystem::path path_;
  std::map<TensorId, Slots> slots_;
  std::optional<Descriptor> file_;
  std::atomic<int64_t> room_ = 0;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace bramble
