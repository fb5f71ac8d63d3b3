// Keeps the noise of measurement from changing the plan at every start, which would cost transfers.
#pragma once

#include <filesystem>
#include <span>

#include "engine/cluster/node_facts.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"

namespace bramble {

// Whether the difference may be noise.
bool are_near(const Shares& some, const Shares& others);

// What was last used for such a model on such nodes. Without a usable `cache_dir` it remembers nothing, and
// never fails.
class PlanMemory {
 public:
  enum class Record { shares_of_rows, shares_of_stages, grouping };

  PlanMemory(const std::filesystem::path& cache_dir, const ModelConfig& config,
             std::span<const NodeFacts> nodes);

  std::vector<uint32_t> read(Record record) const;
  void write(Record record, const std::vector<uint32_t>& numbers) const;
  // Returns the last shares if `measured` is near them. Otherwise stores and returns `measured`.
  Shares steady_shares(Record record, const Shares& measured) const;

 private:
  std::filesystem::path path_;
};

}  // namespace bramble
