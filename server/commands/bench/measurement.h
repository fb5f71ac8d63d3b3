// One line of the benchmark: a run of tokens at some depth, repeated.
#pragma once

#include <stop_token>
#include <vector>

#include "engine/cluster/deployment.h"
#include "server/commands/process/progress_meter.h"

namespace bramble {

struct BenchCase {
  enum class Kind { prefill, decode };

  Kind kind;
  size_t depth;        // positions already in the KV cache
  size_t tokens;       // in one repetition
  size_t step_tokens;  // decoded together, each with logits, as drafted tokens are

  std::string_view kind_name() const { return kind == Kind::prefill ? "prefill" : "decode"; }
};

struct Measurement {
  BenchCase what;
  std::vector<double> tokens_per_second;  // per repetition
  ActivitySeconds activities{};           // of the root, over all repetitions
  std::vector<StepTotals> totals;         // of each rank, over all repetitions

  double median() const;
  double standard_deviation() const;
};

// Such as "decode 64 at 4096".
std::string title_of(const BenchCase& what);

// Evaluates made-up tokens at positions `first` to `end`, as a prompt: only the last one gets logits.
void prefill(Deployment& model, size_t first, size_t end, ProgressMeter& meter, const std::stop_token& stop);

// The KV cache must be filled to the case's depth. The result is incomplete if stopped.
Measurement measure(Deployment& model, const BenchCase& what, size_t repetitions,
                    const net::Emulation& emulation, ProgressMeter& meter, const std::stop_token& stop);

}  // namespace bramble
