#include <fmt/format.h>

#include "engine/formats/gguf_writer.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"

namespace bramble {

void run_convert(const Settings& settings) {
  require_model(settings);
  if (settings.output.empty()) throw UsageError("no output file was given; add --output FILE.gguf");
  if (std::error_code absent; std::filesystem::equivalent(settings.model, settings.output, absent)) {
    throw UsageError("--output is the model itself; choose another file");
  }
  run_interruptible([&](const std::stop_token& stop) {
    const ModelDescription model = open_chosen_model(settings, stop);
    log_info(fmt::format("converting {}", model.name));
    write_gguf(model, settings.output, stop);
    print_result(settings.output.string() + "\n");
  });
}

}  // namespace bramble
