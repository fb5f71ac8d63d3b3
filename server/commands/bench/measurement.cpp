#include "server/commands/bench/measurement.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "engine/cluster/gpu_check.h"
#include "engine/generate/request.h"

namespace bramble {
namespace {

// Workers send as many logits as a request with the default settings needs.
void evaluate(Deployment& model, size_t position, size_t count, size_t logit_rows) {
  model.evaluate(made_up_tokens(model, position, count), logit_rows, SamplingSettings().top_k);
}

void decode(Deployment& model, size_t first, size_t end, size_t step_tokens, ProgressMeter& meter,
            const std::stop_token& stop) {
  for (size_t position = first; position < end && !stop.stop_requested(); position += step_tokens) {
    const size_t count = std::min(step_tokens, end - position);
    evaluate(model, position, count, count);
    meter.advance(count);
  }
}

// Since some fixed time, by the root's clock.
double seconds_now(const Deployment& model, const net::Emulation& emulation) {
  if (emulation.has_own_clocks) return model.totals().seconds();
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

std::string title_of(const BenchCase& what) {
  std::string text = fmt::format("{} {}", what.kind_name(), what.tokens);
  if (what.step_tokens > 1) text += fmt::format(" by {}", what.step_tokens);
  return what.depth > 0 ? fmt::format("{} at {}", text, what.depth) : text;
}

double Measurement::median() const {
  std::vector<double> sorted = tokens_per_second;
  std::ranges::sort(sorted);
  return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
}

double Measurement::standard_deviation() const {
  const auto count = static_cast<double>(tokens_per_second.size());
  const double mean = std::accumulate(tokens_per_second.begin(), tokens_per_second.end(), 0.0) / count;
  double squares = 0;
  for (const double speed : tokens_per_second) squares += (speed - mean) * (speed - mean);
  return count > 1 ? std::sqrt(squares / (count - 1)) : 0;
}

void prefill(Deployment& model, size_t first, size_t end, ProgressMeter& meter, const std::stop_token& stop) {
  for (size_t position = first; position < end && !stop.stop_requested(); position += model.batch_size()) {
    const size_t count = std::min(model.batch_size(), end - position);
    evaluate(model, position, count, position + count == end ? 1 : 0);
    meter.advance(count);
  }
}

Measurement measure(Deployment& model, const BenchCase& what, size_t repetitions,
                    const net::Emulation& emulation, ProgressMeter& meter, const std::stop_token& stop) {
  if (stop.stop_requested()) return {what};
  evaluate(model, what.depth, 1, 1);  // wakes the threads and the workers
  Measurement result{what};
  const ActivitySeconds activities_before = model.profile();
  const std::vector<NodeReport> before = model.nodes();
  for (size_t i = 0; i < repetitions; ++i) {
    prefill(model, model.resume(0, 0, what.depth), what.depth, meter, stop);
    const double start = seconds_now(model, emulation);
    if (what.kind == BenchCase::Kind::prefill) {
      prefill(model, what.depth, what.depth + what.tokens, meter, stop);
    } else {
      decode(model, what.depth, what.depth + what.tokens, what.step_tokens, meter, stop);
    }
    result.tokens_per_second.push_back(static_cast<double>(what.tokens) /
                                       (seconds_now(model, emulation) - start));
  }
  std::ranges::transform(model.profile(), activities_before, result.activities.begin(), std::minus());
  for (const NodeReport& node : model.nodes()) {
    result.totals.push_back(node.totals - before[result.totals.size()].totals);
  }
  return result;
}

}  // namespace bramble
