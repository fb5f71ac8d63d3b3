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

}  // namespace

bool are_near(const Shares& some, const Shares& others) {
  if (some.size() != others.size()) return false;
  std::vector<double> ratios(some.size());
  std::ranges::transform(some, others, ratios.begin(), std::divides<double>());
  return some == others || std::ranges::max(ratios) <= tolerance * std::ranges::min(ratios);
}

Shares steady_shares(const std::filesystem::path& cache_dir, const ModelConfig& config,
                     std::span<const NodeFacts> nodes, const Shares& measured) {
  if (cache_dir.empty()) return measured;
  const std::filesystem::path path = cache_dir / "shares" / "v1" / key_of(config, nodes);
  std::ifstream input(path);
  Shares stored{std::istream_iterator<uint32_t>(input), {}};
  if (are_near(stored, measured) && std::ranges::max(stored) == full_share) return stored;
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
