#include "engine/cluster/planning/plan_memory.h"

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
                                 config.spec.main_layers(), static_cast<uint32_t>(config.type_of(matrix.id)));
  for (const NodeFacts& node : nodes) {
    text += fmt::format(" {}{} {}", node.info.kernels, node.info.gpu.name, node.info.threads);
  }
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

const char* suffix_of(PlanMemory::Record record) {
  if (record == PlanMemory::Record::shares_of_rows) return "";
  return record == PlanMemory::Record::shares_of_stages ? "-stages" : "-grouping";
}

}  // namespace

bool are_near(const Shares& some, const Shares& others) {
  if (some.size() != others.size()) return false;
  std::vector<double> ratios;
  for (size_t i = 0; i < some.size(); ++i) {
    if ((some[i] == 0) != (others[i] == 0)) return false;
    if (some[i] != 0) ratios.push_back(static_cast<double>(some[i]) / others[i]);
  }
  return ratios.empty() || std::ranges::max(ratios) <= tolerance * std::ranges::min(ratios);
}

PlanMemory::PlanMemory(const std::filesystem::path& cache_dir, const ModelConfig& config,
                       std::span<const NodeFacts> nodes) {
  if (!cache_dir.empty()) path_ = cache_dir / "shares" / "v1" / key_of(config, nodes);
}

std::vector<uint32_t> PlanMemory::read(Record record) const {
  if (path_.empty()) return {};
  std::ifstream input(path_.string() + suffix_of(record));
  return {std::istream_iterator<uint32_t>(input), {}};
}

void PlanMemory::write(Record record, const std::vector<uint32_t>& numbers) const try {
  if (path_.empty() || read(record) == numbers) return;
  std::filesystem::create_directories(path_.parent_path());
  const NewFile file(path_.string() + suffix_of(record));
  file.write(fmt::format("{}\n", fmt::join(numbers, " ")));
  file.commit();
} catch (const std::runtime_error& error) {
  spdlog::warn("cannot remember the shares for the next start: {}", error.what());
}

Shares PlanMemory::steady_shares(Record record, const Shares& measured) const {
  Shares stored = read(record);
  if (are_near(stored, measured) && std::ranges::max(stored) == full_share) return stored;
  write(record, measured);
  return measured;
}

}  // namespace bramble
