// The root's view of a model's weights. Its files are pinned, so all that it reads is of one model,
// whatever happens to them meanwhile. What reads throws ReadError, unless it says otherwise.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <stop_token>

#include "engine/cluster/loading/model_id.h"
#include "engine/cpu/thread_pool.h"
#include "engine/io/file.h"
#include "engine/model/embedding.h"
#include "engine/model/weights.h"

namespace bramble {

// Of a strip's rows as they travel. Never 0.
uint64_t strip_checksum(std::span<const std::byte> file_rows);

// Only then can one take the place of the other, since all else has gone into the tokenizer, the plan and the
// API.
bool differs_only_in_weights(const ModelDescription& one, const ModelDescription& other);

class ModelReader {
 public:
  using Files = std::map<std::filesystem::path, std::shared_ptr<const File>>;

  // `model` must outlive it. Checksums are remembered in `cache_dir`, which may be empty.
  ModelReader(const ModelDescription& model, std::filesystem::path cache_dir);

  const ModelId& id() const { return id_; }
  const Files& files() const { return files_; }

  // Thread-safe, like the next.
  std::vector<std::byte> read(const Piece& piece) const;
  // One for each strip. If it has to read the piece for them, it leaves that in `bytes`.
  std::vector<uint64_t> checksums(const Piece& piece, std::vector<std::byte>& bytes);
  // After a load: reads what that left out, so that the files' times no longer matter. Then it remembers
  // the checksums.
  void finish_reading(ThreadPool& pool, const std::stop_token& stop);

  // See Embedding::look_up.
  std::span<const float> look_up(std::span<const Token> tokens);

  // What keeps the open files from being read, as far as is known without reading them all.
  std::optional<std::string> damage() const;
  // Goes on with the files that now have the same paths. If their weights are others, so is the id.
  // Throws ModelError, and changes nothing, if they cannot stand in for the open ones.
  void reopen(net::Pulse& pulse, const std::stop_token& stop);

 private:
  void use_tensors(const ModelDescription& model);
  void start_with(const ModelDescription& model);
  uint64_t* slot_of(const Piece& strip);

  const ModelDescription& model_;
  std::filesystem::path cache_dir_;
  ModelId id_;
  std::map<TensorId, Tensor> tensors_;
  Files files_;
  std::optional<Embedding> embedding_;
  std::map<TensorId, size_t> first_strips_;
  std::vector<uint64_t> strip_checksums_;  // 0 until read
  std::atomic<bool> has_news_ = false;     // to remember
  bool has_read_all_ = false;
};

}  // namespace bramble
