#include <fmt/format.h>

#include <fstream>
#include <future>

#include "engine/formats/gguf_writer.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/progress_meter.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"

namespace bramble {
namespace {

uint64_t weight_bytes_of(const ModelDescription& model) {
  const Tensor& embedding = model.tensors.at({Role::embedding});
  uint64_t bytes = 0;
  for (const auto& [id, tensor] : model.tensors) {
    const bool is_tied =
        id.role == Role::output && tensor.file == embedding.file && tensor.offset == embedding.offset;
    if (!is_tied) bytes += tensor.shape.rows * file_bytes(tensor.type, tensor.shape.columns);
  }
  return bytes;
}

// By this process so far; 0 if the kernel does not count them.
uint64_t bytes_written() {
  std::ifstream counters("/proc/self/io");
  std::string name;
  for (uint64_t count = 0; counters >> name >> count;) {
    if (name == "wchar:") return count;
  }
  return 0;
}

void write_showing_progress(const ModelDescription& model, const std::filesystem::path& path,
                            const std::stop_token& stop) {
  ProgressMeter meter("writing", weight_bytes_of(model));
  const uint64_t before = bytes_written();
  std::future<void> writing = std::async(std::launch::async, [&] { write_gguf(model, path, stop); });
  while (writing.wait_for(progress_interval()) != std::future_status::ready)
    meter.update(bytes_written() - before);
  writing.get();
}

}  // namespace

void run_convert(const Settings& settings) {
  require_model(settings);
  if (settings.output.empty()) throw UsageError("no output file was given; add --output FILE.gguf");
  if (std::error_code absent; std::filesystem::equivalent(settings.model, settings.output, absent)) {
    throw UsageError("--output is the model itself; choose another file");
  }
  run_interruptible([&](const std::stop_token& stop) {
    const ModelDescription model = open_chosen_model(settings, stop);
    log_info(fmt::format("converting {}", model.name));
    write_showing_progress(model, settings.output, stop);
    print_result(settings.output.string() + "\n");
  });
}

}  // namespace bramble
