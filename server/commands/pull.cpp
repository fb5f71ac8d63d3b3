#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"

namespace bramble {

void run_pull(const Settings& settings) {
  if (settings.model.empty()) throw UsageError("no model was given; use 'bramble pull OWNER/NAME[:QUANT]'");
  run_interruptible([&](const std::stop_token& stop) {
    print_result(pull_model(model_source(settings, stop)).string() + "\n");
  });
}

}  // namespace bramble
