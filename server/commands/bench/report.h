// The benchmark's results, as a table or as JSON.
#pragma once

#include <string>
#include <vector>

#include "server/commands/bench/measurement.h"

namespace bramble {

struct BenchReport {
  std::string model;
  double load_seconds = 0;
  net::Emulation emulation;
  uint64_t weight_bytes_sent = 0;
  std::vector<NodeReport> nodes;
  std::vector<Measurement> measurements;
};

std::string as_table(const BenchReport& report);
std::string as_json(const BenchReport& report);

}  // namespace bramble
