#include "engine/cluster/loading/model_reader.h"

#include <spdlog/spdlog.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/loading/checksum_store.h"
#include "engine/cluster/wire.h"
#include "engine/kernels/layout.h"

namespace bramble {
namespace {

constexpr size_t blocks_per_read = 32;

ModelReader::Files files_of(const ModelDescription& model) {
  ModelReader::Files files;
  for (const auto& [id, tensor] : model.tensors) {
    for (const auto& file : {tensor.file, tensor.scales_file}) {
      if (file) files.try_emplace(file->path(), file);
    }
  }
  return files;
}

size_t blocks_of(const File& file) {
  return divide_up(file.size(), File::block_bytes);
}

void read_run_of_blocks(const File& file, size_t first) {
  file.read_up_to(first * File::block_bytes, blocks_per_read * File::block_bytes);
}

// Leaves `fresh` pinned to the bytes of `old`.
bool has_bytes_of(const File& fresh, const File& old, net::Pulse& pulse, const std::stop_token& stop) try {
  if (fresh.size() != old.size()) return false;
  fresh.pin(old.checksums());
  for (size_t block = 0; block < blocks_of(fresh) && !stop.stop_requested(); block += blocks_per_read) {
    read_run_of_blocks(fresh, block);
    pulse.beat();
  }
  return true;
} catch (const ReadError&) {
  return false;
}

}  // namespace

bool differs_only_in_weights(const ModelDescription& one, const ModelDescription& other) {
  const auto is_alike = [](const auto& left, const auto& right) {
    return left.second.type == right.second.type && left.second.shape == right.second.shape;
  };
  return wire::encode(one.spec) == wire::encode(other.spec) && one.vocabulary == other.vocabulary &&
         one.sampling == other.sampling && std::ranges::equal(one.tensors, other.tensors, is_alike);
}

uint64_t strip_checksum(std::span<const std::byte> file_rows) {
  return XXH3_64bits(file_rows.data(), file_rows.size()) | 1;
}

ModelReader::ModelReader(const ModelDescription& model, std::filesystem::path cache_dir)
    : model_(model), cache_dir_(std::move(cache_dir)) {
  start_with(model);
}

void ModelReader::use_tensors(const ModelDescription& model) {
  tensors_ = model.tensors;
  files_ = files_of(model);
  embedding_.emplace(model);
}

// What is remembered is the checksums of the files' blocks, and then those of the strips.
void ModelReader::start_with(const ModelDescription& model) {
  use_tensors(model);
  id_ = identify(model);
  has_read_all_ = false;
  size_t strips = 0;
  for (const auto& [id, tensor] : tensors_) {
    first_strips_[id] = strips;
    strips += divide_up(tensor.shape.rows, strip_rows);
  }
  size_t blocks = 0;
  for (const auto& [path, file] : files_) blocks += blocks_of(*file);
  const std::vector<uint64_t> known = recall_checksums(cache_dir_, id_, blocks + strips);
  const uint64_t* next = known.data();
  for (const auto& [path, file] : files_) {
    file->pin({next, next + blocks_of(*file)});
    next += blocks_of(*file);
  }
  strip_checksums_.assign(next, next + strips);
}

std::vector<std::byte> ModelReader::read(const Piece& piece) const {
  std::vector<std::byte> bytes(piece.bytes);
  tensors_.at(piece.tensor).read_rows(piece.rows.begin, piece.rows.size(), bytes.data());
  return bytes;
}

// Where a head is no multiple of 32 rows, strips depend on the plan. Those have no slot, and are always read.
uint64_t* ModelReader::slot_of(const Piece& strip) {
  const auto [begin, end] = strip.rows;
  if (begin % strip_rows != 0 || end != std::min(begin + strip_rows, tensors_.at(strip.tensor).shape.rows)) {
    return nullptr;
  }
  return &strip_checksums_[first_strips_.at(strip.tensor) + begin / strip_rows];
}

std::vector<uint64_t> ModelReader::checksums(const Piece& piece, std::vector<std::byte>& bytes) {
  std::vector<uint64_t> sums(piece.strips());
  for (size_t i = 0, offset = 0; i < sums.size(); ++i) {
    const Piece strip = piece.part({i, i + 1});
    uint64_t* slot = slot_of(strip);
    if (slot != nullptr) sums[i] = std::atomic_ref(*slot);
    if (sums[i] == 0) {
      if (bytes.empty()) bytes = read(piece);
      sums[i] = strip_checksum(std::span(bytes).subspan(offset, strip.bytes));
      if (slot != nullptr && std::atomic_ref(*slot).exchange(sums[i]) == 0) has_news_ = true;
    }
    offset += strip.bytes;
  }
  return sums;
}

void ModelReader::finish_reading(ThreadPool& pool, const std::stop_token& stop) {
  std::vector<std::pair<const File*, size_t>> unread;
  for (const auto& [path, file] : files_) {
    for (size_t block = 0; block < blocks_of(*file); ++block) {
      if (file->checksums()[block] != 0) continue;
      unread.emplace_back(file.get(), block);
      block += blocks_per_read - 1;
    }
  }
  pool.run(unread.size(), [&](size_t i) {
    if (!stop.stop_requested()) read_run_of_blocks(*unread[i].first, unread[i].second);
  });
  if (stop.stop_requested()) return;
  has_read_all_ = true;
  if (!has_news_.exchange(false) && unread.empty()) return;
  std::vector<uint64_t> known;
  for (const auto& [path, file] : files_) {
    known.insert(known.end(), file->checksums().begin(), file->checksums().end());
  }
  known.insert(known.end(), strip_checksums_.begin(), strip_checksums_.end());
  remember_checksums(cache_dir_, id_, std::move(known));
}

std::span<const float> ModelReader::look_up(std::span<const Token> tokens) {
  return embedding_->look_up(tokens);
}

std::optional<std::string> ModelReader::damage() const try {
  for (const auto& [path, file] : files_) file->require_whole();
  return std::nullopt;
} catch (const ReadError& error) {
  return error.what();
}

void ModelReader::reopen(net::Pulse& pulse, const std::stop_token& stop) {
  const ModelDescription fresh = model_.reopen();
  if (!differs_only_in_weights(model_, fresh)) {
    throw ModelError(
        "the model that is there now has another shape, weight type, vocabulary or settings; put the old one "
        "back, or start Bramble again");
  }
  const Files fresh_files = files_of(fresh);
  size_t untouched = 0;
  for (const auto& [path, file] : fresh_files) {
    untouched += files_.contains(path) && files_.at(path)->stamp() == file->stamp() ? 1 : 0;
  }
  // As after a disk was mounted again. Bytes that differ in such files are damage, and no new model.
  const bool is_untouched = untouched == fresh_files.size();
  // Until all was read, nothing was served, and there is nothing to compare with.
  if (has_read_all_ || is_untouched) {
    size_t same = 0;
    for (const auto& [path, file] : fresh_files) {
      same += files_.contains(path) && has_bytes_of(*file, *files_.at(path), pulse, stop) ? 1 : 0;
    }
    if (same == fresh_files.size()) return use_tensors(fresh);
    if (is_untouched) throw ModelError("opening it again did not help");
    if (same > 0) {
      throw ModelError(
          "only some of the model's files have new weights; replace the others too, put the old ones back, "
          "or start Bramble again");
    }
  }
  spdlog::warn("the model's files have changed, so they are loaded again");
  start_with(fresh);
}

}  // namespace bramble
