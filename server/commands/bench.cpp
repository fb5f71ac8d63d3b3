#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "engine/cluster/membership/worker_group.h"
#include "engine/embed/model_kind.h"
#include "server/commands/bench/cases.h"
#include "server/commands/bench/report.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"
#include "server/commands/root/ranks.h"

namespace bramble {

void run_bench(const Settings& settings) {
  const BenchSettings& bench = settings.bench;
  require_model_or_shape(settings);
  const std::vector<BenchCase> cases = cases_of(bench);
  run_interruptible([&](const std::stop_token& stop) {
    const Ranks ranks(settings);
    const auto start = std::chrono::steady_clock::now();
    const ModelDescription model = open_model_or_shape(settings, stop);
    require_chat_model(model);
    WorkerGroup group(ranks.options().group);
    Deployment deployment(group, model, options_for(ranks.options().deployment, cases, model));
    if (std::ranges::max(bench.step_tokens) > deployment.batch_size()) {
      throw UsageError(
          fmt::format("--step-tokens must not exceed the --batch-size, {}", deployment.batch_size()));
    }
    if (!deployment.bring_up(stop)) return;

    BenchReport report{model.name,
                       std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                       ranks.options().deployment.emulation, deployment.status().weight_bytes_sent};
    size_t filled = 0;
    for (const BenchCase& what : cases) {
      log_info(fmt::format("test {} of {}", report.measurements.size() + 1, cases.size()));
      ProgressMeter meter("measuring", what.depth - filled + bench.repetitions * what.tokens);
      filled = deployment.resume(0, 0, filled);
      prefill(deployment, filled, what.depth, meter, stop);
      filled = what.depth;
      report.measurements.push_back(
          measure(deployment, what, bench.repetitions, report.emulation, meter, stop));
      if (stop.stop_requested()) return;
    }
    report.nodes = deployment.nodes(!report.emulation.has_own_clocks);
    print_result(settings.json ? as_json(report) : as_table(report));
  });
}

}  // namespace bramble
