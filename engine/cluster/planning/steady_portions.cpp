#include "engine/cluster/planning/steady_portions.h"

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
  const Hyperparameters& hyper = config.hyper;
  std::string text = fmt::format("{} {} {} {}", hyper.width, hyper.ffn_width, hyper.layers,
                                 static_cast<uint32_t>(config.type_of({Role::gate})));
  for (const NodeFacts& node : nodes) text += fmt::format(" {} {}", node.info.kernels, node.info.threads);
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

bool is_near(const Portions& stored, const Portions& measured) {
  if (stored.size() != measured.size() || std::ranges::max(stored) != full_portion) return false;
  std::vector<double> ratios(stored.size());
  std::ranges::transform(stored, measured, ratios.begin(), std::divides<double>());
  return std::ranges::max(ratios) <= tolerance * std::ranges::min(ratios);
}

}  // namespace

Portions steady_portions(const std::filesystem::path& cache_dir, const ModelConfig& config,
                         std::span<const NodeFacts> nodes, const Portions& measured) {
  if (cache_dir.empty()) return measured;
  const std::filesystem::path path = cache_dir / "shares" / "v1" / key_of(config, nodes);
  std::ifstream input(path);
  Portions stored{std::istream_iterator<uint32_t>(input), {}};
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
