#include "engine/cluster/planning/steady_shares.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <xxhash.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "engine/cluster/planning/forecast.h"
#include "engine/io/file.h"

namespace bramble {
namespace {

constexpr double tolerance = 1.25;  // of one node's speed against another's

// Addresses are left out: they change with DHCP, and a local worker's with every start.
std::string key_of(const ModelConfig& config, std::span<const NodeFacts> nodes) {
  const TensorSpec matrix = typical_matrix(config.spec);
  std::string text = fmt::format("{} {} {} {}", config.spec.width, matrix.shape.rows,
                                 config.spec.layers.size(), static_cast<uint32_t>(config.type_of(matrix.id)));
  for (const NodeFacts& node : nodes) text += fmt::format(" {} {}", node.info.kernels, node.info.threads);
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

bool is_near(const Shares& stored, const Shares& measured) {
  if (stored.size() != measured.size() || std::ranges::max(stored) != full_share) return false;
  std::vector<double> ratios(stored.size());
  std::ranges::transform(stored, measured, ratios.begin(), std::divides<double>());
  return std::ranges::max(ratios) <= tolerance * std::ranges::min(ratios);
}

}  // namespace

Shares steady_shares(const std::filesystem::path& cache_dir, const ModelConfig& config,
                     std::span<const NodeFacts> nodes, const Shares& measured) {
  if (cache_dir.empty()) return measured;
  const std::filesystem::path path = cache_dir / "shares" / "v1" / key_of(config, nodes);
  std::ifstream input(path);
  Shares stored{std::istream_iterator<uint32_t>(input), {}};
  if (is_near(stored, measured)) return stored;
  try {
    std::filesystem::create_directories(path.parent_path());
    const NewFile file(path);
    file.write(fmt::format("{}\n", fmt::join(measured, " ")));
    file.commit();
  } catch (const std::runtime_error& error) {
    spdlog::warn("cannot remember the shares for the next start: {}", error.what());
  }
  return measured;
}

}  // namespace bramble
