#include "engine/cluster/loading/model_id.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <vector>

#include "engine/io/file.h"

namespace bramble {

std::string ModelId::file_name() const {
  return fmt::format("{:016x}{:016x}", high, low);
}

ModelId identify(const ModelDescription& model) {
  // The id names a file of the shard cache, so it changes only with that format.
  std::vector<uint64_t> words{1};
  const File* last_file = nullptr;
  for (const auto& [id, tensor] : model.tensors) {
    words.insert(words.end(), {static_cast<uint64_t>(id.role), id.layer, id.expert,
                               static_cast<uint64_t>(tensor.type), static_cast<uint64_t>(tensor.stored_type),
                               tensor.shape.rows, tensor.shape.columns, tensor.offset});
    if (!tensor.file || tensor.file.get() == last_file) continue;
    last_file = tensor.file.get();
    for (const int64_t word : last_file->stamp()) words.push_back(word);
  }
  const XXH128_hash_t hash = XXH3_128bits(words.data(), words.size() * sizeof words[0]);
  return {hash.high64, hash.low64, last_file != nullptr};
}

}  // namespace bramble
