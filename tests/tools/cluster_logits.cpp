// cluster_logits MODEL TOKENS_FILE OUT_FILE [key=value...] writes f32 [tokens][vocab] and prints the nodes'
// kernels. Keys: threads, batch, ranks (workers as threads), workers (HOST:PORT,...), shares and stages
// (X,...), quantize, tokenizer, kv (f16 or q8), gpu_layers (the root's first GPU has memory for just so
// many), prompt (so many first tokens get no output), and output: hidden gives [tokens][width] after the last
// norm, and guesses gives the draft head's logits after each token that follows the prompt.
//
// cluster_logits --sets lists the kernel sets that this CPU runs.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <sstream>

#include "engine/cluster/deployment.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/gpu_plans.h"
#include "engine/gpu/probe.h"
#include "engine/kernels/dispatch.h"
#include "engine/sources/open_model.h"
#include "tests/cluster/worker_threads.h"

using namespace bramble;

namespace {

// Without the check at its start, which takes seconds on a software device.
std::shared_ptr<gpu::Device> gpu_for(const ModelConfig& config, size_t layers) {
  if (layers == 0) return nullptr;
  const size_t end = config.spec.main_layers();
  const MemoryNeed need = gpu_memory_need(config, Slice({0, 1}, 1, {0, end}, true, {end - layers, end}));
  auto device = std::make_shared<gpu::Device>(0);
  device->limit_memory(need.with_context(round_up(config.context, strip_rows)));
  gpu::probe_arithmetic(*device);
  return device;
}

void write_logits(const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> settings{{"threads", "0"},  {"batch", "0"},       {"ranks", "1"},
                                              {"workers", ""},   {"shares", ""},       {"quantize", ""},
                                              {"tokenizer", ""}, {"output", "logits"}, {"stages", ""},
                                              {"prompt", "0"},   {"kv", "f16"},        {"gpu_layers", "0"}};
  for (size_t i = 3; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    settings.at(arguments[i].substr(0, equals)) = arguments[i].substr(equals + 1);
  }
  ModelDescription model = open_model({.model = arguments.at(0), .tokenizer = settings["tokenizer"]});
  const std::map<std::string, WeightType> types{
      {"f16", WeightType::f16}, {"q8_0", WeightType::q8_0}, {"q4_0", WeightType::q4_0}};
  if (!settings["quantize"].empty()) quantize_on_read(model, types.at(settings["quantize"]));
  std::ifstream token_file(arguments.at(1));
  const std::vector<Token> tokens{std::istream_iterator<Token>(token_file), {}};

  const size_t threads = std::stoul(settings["threads"]);
  const WorkerThreads workers(std::stoul(settings["ranks"]) - 1, threads);
  GroupOptions nodes{workers.addresses, threads};
  DeploymentOptions options{tokens.size(), std::stoul(settings["batch"])};
  std::istringstream outside(settings["workers"]);
  for (std::string address; std::getline(outside, address, ',');) {
    nodes.workers.push_back(net::parse_address(address, 0));
  }
  std::istringstream shares(settings["shares"]);
  for (std::string share; std::getline(shares, share, ',');) options.shares.push_back(std::stod(share));
  std::istringstream stages(settings["stages"]);
  for (std::string stage; std::getline(stages, stage, ',');) options.stages.push_back(std::stoul(stage));
  options.uses_draft_head = settings["output"] == "guesses";
  options.kv_type = settings["kv"] == "q8" ? KvType::q8 : KvType::f16;
  const size_t gpu_layers = std::stoul(settings["gpu_layers"]);
  nodes.gpu = gpu_for(configure(model, options), gpu_layers);
  WorkerGroup group(nodes);
  Deployment deployment(group, model, options);
  deployment.bring_up();
  if (deployment.nodes()[0].gpu_layers.size() != gpu_layers) {
    throw std::runtime_error("the GPU has other layers");
  }

  std::ofstream out(arguments.at(2), std::ios::binary);
  const size_t prompt = std::stoul(settings["prompt"]);
  for (size_t position = 0; position < tokens.size();) {
    const bool is_prompt = position < prompt;
    const size_t most = options.uses_draft_head && !is_prompt ? 1 : deployment.batch_size();
    const auto batch =
        std::span(tokens).subspan(position, std::min(most, (is_prompt ? prompt : tokens.size()) - position));
    const size_t rows = is_prompt ? 0 : batch.size();
    const auto logits = options.uses_draft_head && !is_prompt
                            ? deployment.guess(batch[0], position - prompt, deployment.vocab_size(), 0)
                        : settings["output"] == "hidden" ? deployment.hidden_states(batch, rows)
                                                         : deployment.evaluate(batch, rows, 0);
    out.write(reinterpret_cast<const char*>(logits.data()),
              static_cast<std::streamsize>(logits.size_bytes()));
    position += batch.size();
  }
  for (const NodeReport& node : deployment.nodes()) std::cout << node.kernels << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  spdlog::set_default_logger(spdlog::stderr_color_mt("cluster_logits"));
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "--sets") {
    for (const KernelSet* set : supported_kernel_sets()) std::cout << kernel_set_name(*set) << '\n';
  } else {
    write_logits(arguments);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
