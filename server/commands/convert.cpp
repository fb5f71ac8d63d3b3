#include <fmt/format.h>

#include <optional>

#include "engine/formats/gguf/writer.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/progress_meter.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"

namespace bramble {

void run_convert(const Settings& settings) {
  require_model(settings);
  if (settings.output.empty()) throw UsageError("no output file was given; add --output FILE.gguf");
  run_interruptible([&](const std::stop_token& stop) {
    const ModelDescription model = open_chosen_model(settings, stop);
    log_info(fmt::format("converting {}", model.name));
    std::optional<ProgressMeter> meter;
    const auto show = [&](uint64_t done, uint64_t total) {
      if (!meter) meter.emplace("writing", total);
      meter->update(done);
    };
    write_gguf(model, settings.output, show, stop);
    print_result(settings.output.string() + "\n");
  });
}

}  // namespace bramble
