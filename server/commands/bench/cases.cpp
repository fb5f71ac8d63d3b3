#include "server/commands/bench/cases.h"

#include <fmt/format.h>

#include <algorithm>

namespace bramble {

std::vector<BenchCase> cases_of(const BenchSettings& bench) {
  std::vector<size_t> depths = bench.depths;
  std::ranges::sort(depths);
  std::vector<BenchCase> cases;
  for (const size_t depth : depths) {
    for (const size_t tokens : bench.prompt_tokens) {
      if (tokens > 0) cases.push_back({BenchCase::Kind::prefill, depth, tokens, 1});
    }
    for (const size_t step_tokens : bench.step_tokens) {
      if (bench.decode_tokens > 0) {
        cases.push_back({BenchCase::Kind::decode, depth, bench.decode_tokens, step_tokens});
      }
    }
  }
  if (cases.empty()) {
    throw UsageError("--prompt-tokens and --decode-tokens are both 0, so there is nothing to measure");
  }
  return cases;
}

DeploymentOptions options_for(DeploymentOptions options, const std::vector<BenchCase>& cases,
                              const ModelDescription& model) {
  options.context = 0;
  for (const BenchCase& what : cases) options.context = std::max(options.context, what.depth + what.tokens);
  if (const size_t most = std::min(model.spec.trained_context, max_context); options.context > most) {
    throw UsageError(fmt::format("the depth and the tokens add up to {}, but the model's context is {}",
                                 options.context, most));
  }
  return options;
}

}  // namespace bramble
