// The files of the cache folder. No fuzzer can guess a checksum, so a file that has one is written by the
// program and then damaged by the input. Whatever is read back must be what was stored.
#include <array>
#include <cstring>

#include "engine/cluster/loading/checksum_store.h"
#include "engine/cluster/loading/shard_cache.h"
#include "engine/cluster/planning/forecast.h"
#include "engine/cluster/planning/plan_memory.h"
#include "engine/store/disk_store.h"
#include "tests/fuzz/scratch_folder.h"
#include "tests/fuzz/targets.h"

namespace bramble::fuzz {
namespace {

constexpr ModelId cached_model{1, 2, true};
constexpr uint64_t cache_limit = 1 << 20;

// Its shard cache takes under 4 KiB, and two matrices have a second strip.
ModelConfig cached_config() {
  ModelConfig config{.spec = {.width = 4, .vocab_size = 4}};
  config.spec.ropes.emplace_back();
  config.spec.layers.push_back({AttentionSpec{1, 1, 4}, MlpSpec{40}});
  config.types.resize(static_cast<size_t>(Role::count), WeightType::f32);
  return config;
}

std::filesystem::path only_file(const std::filesystem::path& folder) {
  const std::vector<std::filesystem::path> files = files_by_age(folder);
  expect(files.size() == 1, "the cache has written its file, for which the disk must have 500 MB free");
  return files[0];
}

// The file becomes `mask` XOR its own bytes, and so takes the mask's length. Returns whether that changed it.
bool damage_file(const std::filesystem::path& file, std::string_view mask) {
  const std::string sound = read_whole_file(file);
  std::string bytes(mask);
  for (size_t i = 0; i < std::min(bytes.size(), sound.size()); ++i) {
    bytes[i] = static_cast<char>(bytes[i] ^ sound[i]);
  }
  std::ofstream(file, std::ios::binary) << bytes;
  return bytes != sound;
}

// The name of a stray copy of the file, then the mask.
bool reopen_prefixes(const ScratchFolder& cache, std::string_view input) {
  constexpr size_t size = 64;
  const StoreKey key{.end = 64};
  const auto stored = std::make_shared<Pages>(size);
  std::memset(stored->data(), 7, size);
  {
    DiskStore store(cache.path(), cache_limit);
    if (store.make_room(size)) store.put(key, stored);
  }
  const std::filesystem::path file = only_file(cache.path() / "prefixes/v1");
  std::string stray(take_part(input).substr(0, 200));
  std::ranges::replace_if(stray, [](char letter) { return letter == '/' || letter == '.'; }, '_');
  if (!stray.empty()) cache.write("prefixes/v1/" + stray, read_whole_file(file));
  const bool is_damaged = damage_file(file, input);

  DiskStore store(cache.path(), cache_limit);
  expect(!store.get({.end = 128}, size), "a piece under another name is a miss");
  const StoredBytes found = store.get(key, size);
  expect(is_damaged == !found, "a piece is a miss if and only if it is damaged");
  expect(found ? std::memcmp(found->data(), stored->data(), size) == 0 : !store.has(key),
         "a piece is as it was stored, or is dropped");
  return !is_damaged;
}

bool reopen_shards(const ScratchFolder& cache, std::string_view mask) {
  static const ModelConfig config = cached_config();
  static const std::vector<Piece> pieces = pieces_of(config, {});
  const ShardCacheOptions options{cache.path(), cache_limit};
  const auto rows_of = [](const Piece& strip) {
    return std::vector(strip.bytes, static_cast<std::byte>(static_cast<size_t>(strip.tensor.role) * 2 +
                                                           strip.rows.begin / 32));
  };
  size_t missing = 0;
  {
    ShardCache shards(options, cached_model, config, {});
    net::Pulse pulse;
    shards.make_room(pieces, pulse);
    for (const Piece& piece : pieces) {
      for (size_t i = 0; i < piece.strips(); ++i, ++missing) {
        const Piece strip = piece.part({i, i + 1});
        shards.write(strip, rows_of(strip).data(), false);
      }
    }
  }
  const bool is_damaged = damage_file(only_file(cache.path() / "shards/v1"), mask);

  const ShardCache shards(options, cached_model, config, {});
  for (const Piece& piece : pieces) {
    shards.read(piece, [&](const Piece& strip, const std::byte* rows) {
      expect(std::ranges::equal(std::span(rows, strip.bytes), rows_of(strip)), "a strip is as it was stored");
      --missing;
    });
  }
  expect(is_damaged || missing == 0, "a sound file has every strip");
  return missing == 0;
}

bool reopen_checksums(const ScratchFolder& cache, std::string_view mask) {
  const std::vector<uint64_t> stored{11, 12, 13};
  remember_checksums(cache.path(), cached_model, stored);
  const bool is_damaged = damage_file(only_file(cache.path() / "checksums/v1"), mask);
  const std::vector<uint64_t> found = recall_checksums(cache.path(), cached_model, stored.size());
  expect(found == stored || (is_damaged && found == std::vector<uint64_t>(stored.size())),
         "checksums are as they were stored, or all unknown");
  return found == stored;
}

// This file has no checksum, so the input is its text.
bool reopen_shares(const ScratchFolder& cache, std::string_view text) {
  constexpr auto record = PlanMemory::Record::shares_of_rows;
  const Shares measured{full_share, full_share / 2, 0};
  const PlanMemory memory(cache.path(), cached_config(), std::vector<NodeFacts>(measured.size()));
  memory.write(record, measured);
  std::ofstream(only_file(cache.path() / "shares/v1"), std::ios::binary) << text;
  const Shares shares = memory.steady_shares(record, measured);
  expect(shares.size() == 3 && shares[0] == full_share && shares[1] >= full_share / 3 &&
             shares[1] <= full_share * 2 / 3 && shares[2] == 0,
         "remembered shares are near the measured ones");
  expect(memory.read(record) == shares, "the shares in use are remembered");
  return shares != measured;
}

}  // namespace

// A byte picks the cache. An input is accepted if the cache still holds all that it did.
bool caches(std::string_view input) {
  constexpr std::array all{reopen_prefixes, reopen_shards, reopen_checksums, reopen_shares};
  const auto reopen = all[take_byte(input) % all.size()];
  return reopen(ScratchFolder(), input);
}

}  // namespace bramble::fuzz
