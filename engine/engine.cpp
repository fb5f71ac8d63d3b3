#include "engine/engine.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "engine/cluster/stall_timer.h"
#include "engine/cpu/sleep.h"
#include "engine/draft_deployment.h"
#include "engine/generate/generator.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {
namespace {

constexpr std::chrono::milliseconds idle_check_interval{250};
// How long accepted requests wait for a root that is stuck.
constexpr auto stall_patience = 3 * net::stall_limit;
constexpr std::string_view shutting_down = "the server is shutting down";

std::string root_stall_message() {
  return fmt::format(
      "the root is stuck: it has made no progress for over {} seconds; check its disk and its memory",
      net::stall_limit.count());
}

bool is_final(EngineState state) {
  return state == EngineState::failed || state == EngineState::stopped;
}

// The sampler would find this out only after the request has been accepted.
void require_token_to_pick(const Request& request, const Tokenizer& tokenizer, size_t vocab_size) {
  const std::map<Token, float>& biases = request.sampling.logit_bias;
  for (Token token = 0; std::cmp_less(token, vocab_size); ++token) {
    if (request.ignore_eos && tokenizer.is_end(token)) continue;
    const auto bias = biases.find(token);
    if (bias == biases.end() || bias->second > banning_bias) return;
  }
  throw InvalidRequest("logit_bias", "logit_bias leaves no token to pick");
}

// The draft model is loaded first, so the root's free memory already lacks its weights.
DeploymentOptions leaving_room_for(const std::optional<ModelDescription>& draft, DeploymentOptions options) {
  if (draft) options.draft_bytes = draft_memory(*draft, options.context).later;
  return options;
}

}  // namespace

class Engine::Runner {
 public:
  Runner(ModelDescription model, EngineOptions options)
      : model_(std::move(model), options.chat_template),
        on_status_(std::move(options.on_status)),
        speculates_(options.speculates),
        draft_(speculates_ ? std::move(options.draft_model) : std::nullopt),
        group_(options.root.group),
        deployment_(group_, model_.description, leaving_room_for(draft_, options.root.deployment)),
        queue_(options.queue_depth) {
    if (draft_) {
      require_same_vocabulary(model_.description, model_.tokenizer, *draft_);
      draft_deployment_.emplace(*draft_, group_, model_.description.spec.vocab_size,
                                options.root.deployment.context);
    }
    if (model_.can_chat()) spdlog::info("{}", model_.chat_format().describe());
    queue_.close(status_.message);
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
    watchdog_ = std::jthread([this](const std::stop_token& stop) { watch_for_stalls(stop); });
  }

 private:
  friend class Engine;

  void run(const std::stop_token& stop) {
    try {
      Generator generator(
          deployment_, model_.tokenizer, [this] { return deployment_.totals(); },
          [&](const ModelUnavailable& loss) { regroup(stop, loss.what()); },
          [this] { return group_.let_all_in(); }, load_drafter(stop));
      bring_up(stop, EngineState::starting);
      while (!stop.stop_requested()) {
        group_.compute().pool.pulse().stir();
        if (const std::optional<std::string> reason = reason_to_regroup()) {
          generator.forget_cluster();
          regroup(stop, *reason);
        } else if (const std::shared_ptr<Job> job = queue_.front(idle_check_interval, stop)) {
          generator.run(*job);
        }
      }
    } catch (const std::exception& error) {
      announce({EngineState::failed, error.what()}, std::current_exception());
    }
  }

  // The root has no stand-in, so all that can be done is to say so, and to keep nobody waiting for ever.
  void watch_for_stalls(const std::stop_token& stop) {
    StallTimer timer(group_.compute().pool.pulse());
    for (; !stop.stop_requested(); sleep_unless_stopped(idle_check_interval, stop)) {
      const net::Clock::duration silence = timer.look();
      const std::lock_guard lock(mutex_);
      if (is_final(status_.state)) return;
      const bool was_stalled = std::exchange(is_stalled_, silence >= net::stall_limit);
      if (is_stalled_ && !was_stalled) spdlog::warn("{}", root_stall_message());
      if (silence >= stall_patience) queue_.close(root_stall_message());
      if (is_stalled_ || !was_stalled) continue;
      spdlog::info("the root moves again");
      if (status_.takes_requests()) queue_.open();
    }
  }

  std::optional<Drafter> load_drafter(const std::stop_token& stop) {
    if (!speculates_) return std::nullopt;
    if (!draft_deployment_) return Drafter();
    spdlog::info("loading the draft model");
    announce({EngineState::starting, "loading the draft model"});
    draft_deployment_->load(stop);
    return Drafter(&draft_deployment_->model());
  }

  std::optional<std::string> reason_to_regroup() try {
    return deployment_.pending_change();
  } catch (const ModelUnavailable& loss) {
    return loss.what();
  }

  void regroup(const std::stop_token& stop, const std::string& reason) {
    announce({EngineState::regrouping, reason});
    bring_up(stop, EngineState::regrouping);
  }

  void bring_up(const std::stop_token& stop, EngineState meanwhile) {
    const ModelId weights = deployment_.model_id();
    const bool is_up = deployment_.bring_up(stop, [&](const Progress& progress) {
      if (progress.is_stuck) meanwhile = EngineState::starting;
      announce({meanwhile, progress.message});
    });
    if (!is_up) return;
    if (deployment_.model_id() != weights) {
      queue_.fail_begun("the model's files were replaced during the reply");
    }
    model_.takes_checkpoints = deployment_.takes_checkpoints();
    model_.context = deployment_.context();
    announce({EngineState::ready, ""});
  }

  void announce(const EngineStatus& status, std::exception_ptr error = nullptr) {
    if (set_status(status, std::move(error)) && on_status_) on_status_(status);
  }

  // The queue is open exactly while the state takes requests. Returns whether anything changed.
  bool set_status(const EngineStatus& status, std::exception_ptr error = nullptr) {
    const std::lock_guard lock(mutex_);
    if (is_final(status_.state)) return false;
    if (status.state == status_.state && status.message == status_.message) return false;
    status_ = status;
    error_ = std::move(error);
    if (status.takes_requests()) {
      queue_.open();
    } else {
      queue_.close(status.message);
    }
    status_changed_.notify_all();
    return true;
  }

  // Rethrows a failure.
  template <class Predicate>
  EngineState wait_for(const std::stop_token& stop, Predicate reached) {
    std::unique_lock lock(mutex_);
    status_changed_.wait(lock, stop, [&] { return reached(status_.state); });
    if (error_) std::rethrow_exception(error_);
    return status_.state;
  }

  HostedModel model_;
  std::function<void(const EngineStatus&)> on_status_;
  const bool speculates_;
  const std::optional<ModelDescription> draft_;
  WorkerGroup group_;      // these two are the engine thread's alone,
  Deployment deployment_;  // but for the status
  std::optional<DraftDeployment> draft_deployment_;
  Queue queue_;
  std::atomic<bool> is_draining_ = false;

  std::mutex mutex_;  // guards status_, error_ and is_stalled_
  std::condition_variable_any status_changed_;
  EngineStatus status_{EngineState::starting, "starting"};
  std::exception_ptr error_;
  bool is_stalled_ = false;

  std::once_flag joined_;
  std::jthread thread_;
  std::jthread watchdog_;
};

Engine::Engine(ModelDescription model, EngineOptions options)
    : runner_(std::make_unique<Runner>(std::move(model), std::move(options))) {}

Engine::~Engine() {
  stop();
}

bool Engine::wait_until_ready(const std::stop_token& stop) const {
  const auto settled = [](EngineState state) { return state != EngineState::starting; };
  return runner_->wait_for(stop, settled) != EngineState::stopped && !stop.stop_requested();
}

void Engine::wait_until_stopped(const std::stop_token& stop) const {
  runner_->wait_for(stop, is_final);
}

void Engine::drain(std::chrono::milliseconds time) {
  runner_->is_draining_ = true;
  const auto deadline = std::chrono::steady_clock::now() + time;
  while (load().running > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void Engine::stop() {
  runner_->set_status({EngineState::stopped, std::string(shutting_down)});
  std::call_once(runner_->joined_, [this] {
    runner_->thread_.request_stop();
    runner_->thread_.join();
  });
}

EngineStatus Engine::status() const {
  if (runner_->is_draining_) return {EngineState::draining, std::string(shutting_down)};
  const std::lock_guard lock(runner_->mutex_);
  if (runner_->is_stalled_ && !is_final(runner_->status_.state)) {
    return {EngineState::stalled, root_stall_message()};
  }
  return runner_->status_;
}

QueueLoad Engine::load() const {
  return runner_->queue_.load();
}

ClusterStatus Engine::cluster() const {
  return runner_->deployment_.status();
}

const HostedModel& Engine::model() const {
  return runner_->model_;
}

Reply Engine::submit(RequestSeries requests) {
  if (const EngineStatus now = status(); !now.takes_requests()) throw ModelUnavailable(now.message);
  const ModelSpec& spec = model().description.spec;
  for (size_t i = 0; i < requests.size(); i += requests.choices_per_prompt) {
    validate(requests.at(i), spec.vocab_size, model().context, spec.trained_context);
  }
  require_token_to_pick(requests.first, model().tokenizer, spec.vocab_size);
  return runner_->queue_.submit(std::move(requests));
}

size_t Engine::position_of(const Reply& reply) const {
  return runner_->queue_.position_of(reply);
}

}  // namespace bramble
