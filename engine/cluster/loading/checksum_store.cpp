#include "engine/cluster/loading/checksum_store.h"

#include <spdlog/spdlog.h>
#include <xxhash.h>

#include "engine/io/file.h"

namespace bramble {
namespace {

constexpr size_t most_remembered_models = 16;

std::filesystem::path checksums_path(const std::filesystem::path& cache_dir, const ModelId& model) {
  return cache_dir / "checksums" / "v1" / model.file_name();
}

uint64_t checksum_of_all(const std::vector<uint64_t>& checksums, const ModelId& model) {
  return XXH3_64bits_withSeed(checksums.data(), checksums.size() * sizeof(uint64_t), model.low);
}

}  // namespace

std::vector<uint64_t> recall_checksums(const std::filesystem::path& cache_dir, const ModelId& model,
                                       size_t count) try {
  if (cache_dir.empty()) return std::vector<uint64_t>(count);
  const File file(checksums_path(cache_dir, model));
  std::vector<uint64_t> words(count + 1);
  file.read(0, words.size() * sizeof(uint64_t), words.data());
  const uint64_t stored = words.back();
  words.pop_back();
  if (stored != checksum_of_all(words, model)) return std::vector<uint64_t>(count);
  std::error_code ignored;
  std::filesystem::last_write_time(file.path(), std::filesystem::file_time_type::clock::now(), ignored);
  return words;
} catch (const ModelError&) {
  return std::vector<uint64_t>(count);
}

void remember_checksums(const std::filesystem::path& cache_dir, const ModelId& model,
                        std::vector<uint64_t> checksums) try {
  if (cache_dir.empty() || !model.worth_caching) return;
  const std::filesystem::path path = checksums_path(cache_dir, model);
  std::filesystem::create_directories(path.parent_path());
  std::vector<std::filesystem::path> others = files_by_age(path.parent_path());
  std::erase(others, path);
  for (size_t i = 0; i + most_remembered_models <= others.size(); ++i) std::filesystem::remove(others[i]);
  checksums.push_back(checksum_of_all(checksums, model));
  const NewFile file(path);
  file.write({reinterpret_cast<const char*>(checksums.data()), checksums.size() * sizeof(uint64_t)});
  file.commit();
} catch (const std::runtime_error& error) {
  spdlog::info("the next start will read the whole model, as its checksums cannot be kept: {}", error.what());
}

}  // namespace bramble
