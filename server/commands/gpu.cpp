// Lists the GPUs, and runs one model on each and on the CPU, to compare their bits and their speeds.
#include <fmt/format.h>

#include "engine/cluster/gpu_check.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/embed/model_kind.h"
#include "server/commands/bench/cases.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"
#include "server/commands/root/ranks.h"

namespace bramble {
namespace {

constexpr size_t compared_steps = 16;

struct DeviceRun {
  NodeReport node;
  std::vector<std::byte> logits;
  std::string speeds;
};

// Incomplete if stopped.
DeviceRun run_on(std::shared_ptr<gpu::Device> device, const ModelDescription& model, const Settings& settings,
                 const std::stop_token& stop) {
  const std::vector<BenchCase> cases = cases_of(settings.bench);
  DeploymentOptions options = options_for(deployment_options(settings), cases, model);
  options.is_quiet = true;
  WorkerGroup group({.threads = settings.nthreads, .gpu = std::move(device)});
  Deployment deployment(group, model, options);
  if (!deployment.bring_up(stop)) return {};
  DeviceRun run{deployment.nodes()[0], logits_of_made_up_text(deployment, compared_steps, 1, stop)};
  for (const BenchCase& what : cases) {
    ProgressMeter meter("measuring", settings.bench.repetitions * what.tokens);
    deployment.resume(0, 0, 0);
    const Measurement speed = measure(deployment, what, settings.bench.repetitions, {}, meter, stop);
    if (stop.stop_requested()) break;
    run.speeds += fmt::format(", {} {:.1f} tokens/s", title_of(what), speed.median());
  }
  return run;
}

// Throws unless it gives the CPU's bits.
void check_device(size_t index, const DeviceRun& on_cpu, const ModelDescription& model,
                  const Settings& settings, const std::stop_token& stop) {
  const std::shared_ptr<gpu::Device> device = open_gpu(index, settings.gpu.memory_limit);
  const std::string title = device->facts().title();
  const DeviceRun run = run_on(device, model, settings, stop);
  if (stop.stop_requested()) return;
  if (run.node.gpu.empty()) {
    throw std::runtime_error(title + " has too little memory for a layer of this model");
  }
  if (run.logits != on_cpu.logits) {
    throw std::runtime_error(title +
                             " gives other logits than the CPU; do not use it, and please report this");
  }
  print_result(fmt::format("GPU {}: {} kernels{}\n  It runs {}.\n  All {} logits have the CPU's bits.\n",
                           index, run.node.kernels, run.speeds,
                           gpu_text(run.node.gpu, run.node.gpu_layers, run.node.gpu_weight_bytes),
                           run.logits.size() / sizeof(float)));
  if (const std::string lacks = emulated_arithmetic(device->arithmetic()); !lacks.empty()) {
    print_result(fmt::format("  The shaders make up for its lack of: {}.\n", lacks));
  }
}

// Prints them all, and returns those to check.
std::vector<size_t> list_gpus(const GpuChoice& choice) {
  constexpr std::string_view kinds[] = {"discrete", "integrated", "software"};
  std::vector<size_t> chosen;
  for (const gpu::DeviceFacts& device : gpu::list_devices()) {
    print_result(fmt::format("{}: {}, {} MB{}\n", device.title(), kinds[static_cast<size_t>(device.kind)],
                             device.memory / 1'000'000,
                             device.lack.empty() ? "" : "; it lacks " + device.lack));
    if (device.lack.empty() && device.kind != gpu::DeviceKind::software) chosen.push_back(device.index);
  }
  if (choice.index) return {*choice.index};
  if (chosen.empty()) {
    throw std::runtime_error("Vulkan finds no GPU that Bramble can use; --gpu N checks a software one");
  }
  return chosen;
}

}  // namespace

void run_gpu(const Settings& settings) {
  Settings with_model = settings;
  if (settings.model.empty() && settings.shape.empty()) with_model.shape = "llama-1b";
  require_model_or_shape(with_model);
  run_interruptible([&](const std::stop_token& stop) {
    const std::vector<size_t> chosen = list_gpus(settings.gpu);
    const ModelDescription model = open_model_or_shape(with_model, stop);
    require_chat_model(model);
    log_info(fmt::format("running {} on the CPU", model.name));
    const DeviceRun on_cpu = run_on(nullptr, model, settings, stop);
    if (stop.stop_requested()) return;
    print_result(fmt::format("\n{}\nCPU: {} kernels{}\n", model.name, on_cpu.node.kernels, on_cpu.speeds));
    std::string failures;
    for (const size_t index : chosen) {
      try {
        if (!stop.stop_requested()) check_device(index, on_cpu, model, settings, stop);
      } catch (const std::runtime_error& error) {
        failures += fmt::format("{}{}", failures.empty() ? "" : "; ", error.what());
      }
    }
    if (!failures.empty()) throw std::runtime_error(failures);
  });
}

}  // namespace bramble
