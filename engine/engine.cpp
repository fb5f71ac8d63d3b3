#include "engine/engine.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

#include "engine/model_runner.h"

namespace bramble {
namespace {

// The sampler would find this out only after the request has been accepted.
void require_token_to_pick(const Request& request, const Tokenizer& tokenizer, size_t vocab_size) {
  const std::map<Token, float>& biases = request.sampling.logit_bias;
  for (Token token = 0; std::cmp_less(token, vocab_size); ++token) {
    if (request.ignore_eos && tokenizer.is_end(token)) continue;
    if (std::ranges::count(tokenizer.suppressed_tokens(), token) != 0) continue;
    const auto bias = biases.find(token);
    if (bias == biases.end() || bias->second > banning_bias) return;
  }
  throw InvalidRequest("logit_bias", "logit_bias leaves no token to pick");
}

}  // namespace

struct Engine::Parts {
  Parts(ModelDescription model, EngineOptions options)
      : catalog(std::make_unique<HostedModel>(std::move(model), options.chat_template),
                std::move(options.other_models)),
        queue(options.queue_depth),
        status(queue, std::move(options.on_status)),
        group(options.root.group),
        runner(catalog, group, queue, status, options.root.deployment,
               {options.speculates, options.speculates ? std::move(options.draft_model) : std::nullopt},
               options.prefix_disk_bytes) {
    if (const HostedModel& first = *catalog.model(0); first.can_chat()) {
      spdlog::info("{}", first.chat_format().describe());
    }
    thread = std::jthread([this](const std::stop_token& stop) {
      try {
        runner.run(stop);
      } catch (const std::exception& error) {
        status.announce({EngineState::failed, error.what()}, std::current_exception());
      }
    });
    watchdog = std::jthread(
        [this](const std::stop_token& stop) { status.watch_for_stalls(group.compute().pool.pulse(), stop); });
  }

  ModelCatalog catalog;
  Queue queue;
  StatusKeeper status;
  WorkerGroup group;
  ModelRunner runner;
  std::once_flag joined;
  std::jthread thread;
  std::jthread watchdog;
};

Engine::Engine(ModelDescription model, EngineOptions options)
    : parts_(std::make_unique<Parts>(std::move(model), std::move(options))) {}

Engine::~Engine() {
  stop();
}

bool Engine::wait_until_ready(const std::stop_token& stop) const {
  return parts_->status.wait_until_started(stop) != EngineState::stopped && !stop.stop_requested();
}

void Engine::wait_until_stopped(const std::stop_token& stop) const {
  parts_->status.wait_until_final(stop);
}

void Engine::drain(std::chrono::milliseconds time) {
  parts_->status.begin_draining();
  const auto deadline = std::chrono::steady_clock::now() + time;
  while (load().running > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void Engine::stop() {
  parts_->status.stop();
  std::call_once(parts_->joined, [this] {
    parts_->thread.request_stop();
    parts_->thread.join();
  });
}

EngineStatus Engine::status() const {
  return parts_->status.status();
}

QueueLoad Engine::load() const {
  return parts_->queue.load();
}

ClusterStatus Engine::cluster() const {
  return parts_->runner.cluster();
}

ModelCatalog& Engine::catalog() const {
  return parts_->catalog;
}

void Engine::require_open(size_t slot) const {
  parts_->status.require_open(slot);
}

Reply Engine::submit(const HostedModel& model, RequestSeries requests) {
  require_open(model.slot);
  const ModelSpec& spec = model.description.spec;
  for (size_t i = 0; i < requests.size(); i += requests.choices_per_prompt) {
    validate(requests.at(i), spec.vocab_size, model.context, spec.trained_context);
  }
  require_token_to_pick(requests.first, model.tokenizer, spec.vocab_size);
  return parts_->queue.submit(std::move(requests), model.slot);
}

Reply Engine::submit(const HostedModel& model, std::vector<Passage> passages) {
  require_open(model.slot);
  return parts_->queue.submit(std::move(passages), model.slot);
}

size_t Engine::position_of(const Reply& reply) const {
  return parts_->queue.position_of(reply);
}

}  // namespace bramble
