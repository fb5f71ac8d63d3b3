#include "engine/cluster/loading/shard_cache.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "engine/kernels/layout.h"

namespace bramble {
namespace {

namespace fs = std::filesystem;

constexpr size_t checksum_bytes = sizeof(uint64_t);
constexpr uint64_t disk_reserve = 500'000'000;  // left to the rest of the system

uint64_t bytes_on_disk(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? static_cast<uint64_t>(status.st_blocks) * 512 : 0;
}

// An SD card may take longer to free a large file than a node may be silent.
void remove_in_steps(const fs::path& path, net::Pulse& pulse) {
  constexpr uint64_t step = 256 << 20;
  std::error_code error;
  const bool is_only_name = !fs::is_symlink(path, error) && fs::hard_link_count(path, error) == 1;
  for (uint64_t size = fs::file_size(path, error); is_only_name && !error && size > step; size -= step) {
    fs::resize_file(path, size - step, error);
    pulse.beat();
  }
  fs::remove(path, error);
  pulse.beat();
}

}  // namespace

// Where a head is no multiple of 32 rows, strips start between slots. Those of one slice still fall in
// different ones.
uint64_t ShardCache::Slots::of_row(size_t row) const {
  return first + row / strip_rows * bytes;
}

ShardCache::ShardCache(const ShardCacheOptions& options, const ModelId& model, const ModelConfig& config,
                       const Slice& slice)
    : options_(options), model_(model), path_(options.cache_dir / "shards" / "v1" / model.file_name()) {
  if (options.max_bytes == 0 || !model.worth_caching) return;
  uint64_t offset = 0;
  for (const TensorSpec& tensor : tensors_of(config.spec)) {
    const Shape shape = tensor.shape;
    const uint64_t bytes = checksum_bytes + file_bytes(config.type_of(tensor.id),
                                                       std::min(shape.rows, strip_rows) * shape.columns);
    const uint64_t count = divide_up(shape.rows, strip_rows);
    slots_[tensor.id] = {offset, bytes, count, slice.rows_of(tensor)};
    offset += bytes * count;
  }
  try {
    open();
  } catch (const std::runtime_error& error) {
    file_.reset();
    spdlog::warn("going on without the shard cache: {}", error.what());
  }
}

void ShardCache::open() {
  fs::create_directories(path_.parent_path());
  const int file = file_.emplace(path_, O_RDWR | O_CREAT | O_NOFOLLOW).number();
  futimens(file, nullptr);
  // The first slots are the embedding's, which no worker holds.
  if (fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1) != 0 && errno == EOPNOTSUPP) {
    throw_file_error(path_.parent_path(), "its file system has no sparse files; choose another --cache-dir");
  }
}

uint64_t ShardCache::checksum(const Piece& strip, const std::byte* file_rows) const {
  const uint64_t place[] = {model_.high, model_.low, slots_.at(strip.tensor).first, strip.rows.begin,
                            strip.rows.end};
  return XXH3_64bits_withSeed(file_rows, strip.bytes, XXH3_64bits(place, sizeof place));
}

void ShardCache::read(const Piece& piece,
                      const std::function<void(const Piece&, const std::byte*)>& found) const {
  if (!file_) return;
  const Slots& slots = slots_.at(piece.tensor);
  std::vector<std::byte> buffer(piece.strips() * slots.bytes);
  if (pread(file_->number(), buffer.data(), buffer.size(),
            static_cast<off_t>(slots.of_row(piece.rows.begin))) <= 0) {
    return;
  }
  for (size_t i = 0; i < piece.strips(); ++i) {
    const Piece strip = piece.part({i, i + 1});
    const std::byte* slot = &buffer[i * slots.bytes];
    uint64_t stored = 0;
    std::memcpy(&stored, slot, checksum_bytes);
    if (stored != 0 && stored == checksum(strip, slot + checksum_bytes)) found(strip, slot + checksum_bytes);
  }
}

uint64_t ShardCache::room() const {
  uint64_t used = 0;
  for (const fs::path& file : files_by_age(path_.parent_path())) used += bytes_on_disk(file);
  std::error_code ignored;
  const uint64_t free = fs::space(path_, ignored).available;
  return std::min(options_.max_bytes - std::min(options_.max_bytes, used),
                  free - std::min(free, disk_reserve));
}

void ShardCache::drop_foreign_rows(net::Pulse& pulse) const {
  const auto punch = [&](uint64_t begin, uint64_t end) {
    if (begin >= end) return;
    fallocate(file_->number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(begin),
              static_cast<off_t>(end - begin));
    pulse.beat();
  };
  for (const auto& [id, slots] : slots_) {
    const uint64_t own = slots.of_row(slots.own_rows.begin);
    punch(slots.first, own);
    punch(own + divide_up(slots.own_rows.size(), strip_rows) * slots.bytes,
          slots.first + slots.count * slots.bytes);
  }
}

// With a partly used block of the disk at each end.
uint64_t ShardCache::cost_of(const Piece& piece) const {
  return piece.strips() * slots_.at(piece.tensor).bytes + 2 * 4096;
}

void ShardCache::make_room(const std::vector<Piece>& pieces, net::Pulse& pulse) {
  if (!file_ || pieces.empty()) return;
  uint64_t bytes = 0;
  for (const Piece& piece : pieces) bytes += cost_of(piece);
  for (const fs::path& file : files_by_age(path_.parent_path())) {
    if (file != path_ && room() < bytes) remove_in_steps(file, pulse);
  }
  if (room() < bytes) drop_foreign_rows(pulse);
  const uint64_t available = room();
  room_ = static_cast<int64_t>(available);
  if (available >= bytes) return;
  spdlog::warn(
      "the shard cache has room for {} of {} MB more; raise --shard-cache-size or free some disk space",
      available / 1'000'000, bytes / 1'000'000);
}

void ShardCache::write(const Piece& piece, const std::byte* file_rows, bool replaces) {
  if (!file_) return;
  const Slots& slots = slots_.at(piece.tensor);
  const auto cost = static_cast<int64_t>(cost_of(piece));
  if (!replaces && room_.fetch_sub(cost) < cost) return;
  std::vector<std::byte> buffer(piece.strips() * slots.bytes);
  for (size_t i = 0; i < piece.strips(); ++i) {
    const Piece strip = piece.part({i, i + 1});
    const uint64_t sum = checksum(strip, file_rows);
    std::memcpy(&buffer[i * slots.bytes], &sum, checksum_bytes);
    std::memcpy(&buffer[i * slots.bytes + checksum_bytes], file_rows, strip.bytes);
    file_rows += strip.bytes;
  }
  const ssize_t written = pwrite(file_->number(), buffer.data(), buffer.size(),
                                 static_cast<off_t>(slots.of_row(piece.rows.begin)));
  const std::error_code error(written < 0 ? errno : ENOSPC, std::generic_category());
  if (written != std::ssize(buffer) && !has_warned_.exchange(true)) {
    room_ = 0;
    spdlog::warn("cannot write to the shard cache {}: {}", path_.string(), error.message());
  }
}

}  // namespace bramble
