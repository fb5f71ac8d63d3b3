#include "engine/model_runner.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "engine/cpu/machine.h"
#include "engine/embed/decoder_embedder.h"
#include "engine/kernels/dispatch.h"

namespace bramble {
namespace {

constexpr std::chrono::milliseconds idle_check_interval{250};
// For a default model that the nodes cannot hold, while other models' jobs keep coming.
constexpr std::chrono::seconds busy_try_interval{2};
// For saving the prefix cache while requests wait for a change of the nodes, and while the server stops.
constexpr std::chrono::seconds handover_limit{15};
constexpr std::chrono::seconds last_save_limit{5};
// A request for embeddings starts again after each loss of a node, and fails after this many.
constexpr size_t most_embedding_losses = 5;

// The draft model is loaded first, so the root's free memory already lacks its weights.
DeploymentOptions leaving_room_for(const DraftOptions& draft, DeploymentOptions options) {
  if (draft.model) options.draft_bytes = draft_memory(*draft.model, options.context).later;
  return options;
}

std::optional<std::string> reason_to_regroup(Deployment& deployment) try {
  return deployment.pending_change();
} catch (const ModelUnavailable& loss) {
  return loss.what();
}

}  // namespace

ModelRunner::ModelRunner(ModelCatalog& catalog, WorkerGroup& group, Queue& queue, StatusKeeper& status,
                         DeploymentOptions options, DraftOptions draft, uint64_t prefix_disk_bytes)
    : catalog_(catalog),
      group_(group),
      queue_(queue),
      status_(status),
      draft_(std::move(draft)),
      options_(leaving_room_for(draft_, std::move(options))),
      root_embedders_(group, options_),
      disk_(prefix_disk_bytes > 0 ? std::make_unique<DiskStore>(options_.cache_dir, prefix_disk_bytes)
                                  : nullptr) {
  if (!draft_.model) return;
  const HostedModel& first = *catalog_.model(0);
  require_chat_model(first.description);
  require_same_vocabulary(first.description, first.tokenizer, *draft_.model);
  draft_deployment_.emplace(*draft_.model, group_, first.description.spec.vocab_size, options_.context);
}

void ModelRunner::run(const std::stop_token& stop) {
  stop_ = stop;
  start();
  while (!stop.stop_requested()) {
    group_.compute().pool.pulse().stir();
    tend_cluster();
    note_what_is_loaded();
    save_cache(SaveReason::idle, [&] { return queue_.load().running == 0 && !stop.stop_requested(); });
    if (const std::shared_ptr<Job> job = queue_.front(idle_check_interval, stop)) run_job(*job);
  }
  const auto deadline = std::chrono::steady_clock::now() + last_save_limit;
  save_cache(SaveReason::stop, [&] { return std::chrono::steady_clock::now() < deadline; });
}

// Of the model that is on the nodes. If one of them is lost meanwhile, what was saved so far stays.
void ModelRunner::save_cache(SaveReason reason, const std::function<bool()>& go_on) try {
  if (!has_model_on_nodes() || !latest_->generator) return;
  latest_->generator->save_cache(reason, [&] {
    group_.compute().pool.pulse().stir();
    return go_on();
  });
} catch (const ModelUnavailable& loss) {
  if (reason == SaveReason::idle) regroup(*latest_, loss.what());
}

void ModelRunner::start() {
  HostedModel& first = *catalog_.model(0);
  catalog_.set_state(0, ModelState::loading);
  if (draft_deployment_) {
    spdlog::info("loading the draft model");
    status_.announce({EngineState::starting, "loading the draft model"});
    draft_deployment_->load(stop_);
  }
  if (!belongs_on_root(first)) return bring_up(shared_for(first), EngineState::starting);
  if (!root_embedders_.embed(first, {}, idle_room(), {}, stop_)) return;
  catalog_.set_state(0, ModelState::loaded);
  status_.announce({EngineState::ready, ""});
}

// Between jobs. Nodes without a model go back to the default.
void ModelRunner::tend_cluster() {
  while (has_model_on_nodes() && !stop_.stop_requested()) {
    const std::optional<std::string> reason = reason_to_regroup(latest_->deployment);
    if (!reason) return;
    regroup(*latest_, *reason);
  }
  // No job for a default that is stuck can enter the queue and ask for a try.
  const bool is_stuck = status_.status().state == EngineState::starting;
  const bool is_due = is_stuck && std::chrono::steady_clock::now() >= next_busy_try_;
  if (stop_.stop_requested() || (queue_.load().running > 0 && !is_due)) return;
  if (!shared_.contains(0)) return status_.announce({EngineState::ready, ""});
  bring_up(shared_.at(0), is_stuck ? EngineState::starting : EngineState::switching);
  next_busy_try_ = std::chrono::steady_clock::now() + busy_try_interval;
}

void ModelRunner::run_job(Job& job) {
  HostedModel& model = *catalog_.model(job.slot());
  if (belongs_on_root(model)) return run_on_root(model, job);
  try {
    run_on_nodes(shared_for(model), job);
  } catch (const std::exception& error) {
    if (model.slot == 0) throw;
    if (shared_.contains(model.slot)) group_.end_session();
    give_up_on(model, error.what());
  }
}

void ModelRunner::run_on_root(HostedModel& model, Job& job) try {
  if (!group_.compute().weights.holds(model.slot)) catalog_.set_state(model.slot, ModelState::loading);
  const auto go_on = [&] { return !job.ended(); };
  std::optional<std::vector<float>> values =
      root_embedders_.embed(model, job.passages(), idle_room(), go_on, stop_);
  catalog_.set_state(model.slot, ModelState::loaded);
  if (values) job.send(Done{std::move(*values)});
} catch (const std::exception& error) {
  give_up_on(model, error.what());
}

void ModelRunner::run_on_nodes(Shared& shared, Job& job) {
  if (!shared.deployment.is_up()) bring_up(shared, EngineState::switching);
  if (!shared.deployment.is_up()) return;
  group_.compute().weights.trim(idle_room());
  if (job.wants_text()) return shared.generator.value().run(job);
  if (job.passages().empty()) return job.send(Done{});
  embed_on_nodes(shared, job);
}

void ModelRunner::embed_on_nodes(Shared& shared, Job& job) {
  for (size_t losses = 1; !job.ended(); ++losses) {
    try {
      std::optional<std::vector<float>> values =
          shared.embedder->embed(job.passages(), [&] { return !job.ended(); });
      if (values) job.send(Done{std::move(*values)});
    } catch (const ModelUnavailable& loss) {
      if (losses == most_embedding_losses) return job.send(Failure{FailureKind::unavailable, loss.what()});
      regroup(shared, loss.what());
    }
  }
}

// A decoder is faster on all the nodes, but not by as much as a chat's cached prefix is worth.
bool ModelRunner::belongs_on_root(const HostedModel& model) const {
  if (model.kind == ModelKind::chat) return false;
  if (is_encoder(model.description)) return true;
  const bool has_chat = has_model_on_nodes() && latest_->generator;
  return has_chat && root_embedders_.memory_of(model) <= idle_room();
}

uint64_t ModelRunner::idle_room() const {
  return has_model_on_nodes() ? latest_->deployment.idle_room() : UINT64_MAX;
}

ModelRunner::Shared& ModelRunner::shared_for(HostedModel& model) {
  if (const auto found = shared_.find(model.slot); found != shared_.end()) return found->second;
  DeploymentOptions options =
      model.kind == ModelKind::chat ? options_ : options_for_embedding(model.description, options_);
  options.slot = model.slot;
  options.uses_draft_head =
      model.kind == ModelKind::chat && draft_.speculates && !(model.slot == 0 && draft_.model);
  // Made apart, since reading the files must not hold up those who ask for the status.
  std::map<size_t, Shared> made;
  Shared& shared = made.try_emplace(model.slot, group_, model, options).first->second;
  if (model.kind == ModelKind::chat) {
    shared.generator.emplace(
        shared.deployment, model.tokenizer, [&shared] { return shared.deployment.totals(); },
        [this, &shared](const ModelUnavailable& loss) { regroup(shared, loss.what()); },
        [this] { return group_.let_all_in(); }, drafter_for(shared),
        Stores{&group_.compute().saved_state, disk_.get()});
  }
  const std::lock_guard lock(mutex_);
  shared_.merge(made);
  return shared;
}

std::optional<Drafter> ModelRunner::drafter_for(Shared& shared) {
  if (!draft_.speculates) return std::nullopt;
  if (shared.model.slot == 0 && draft_deployment_) return Drafter(&draft_deployment_->model());
  Deployment& deployment = shared.deployment;
  if (!deployment.has_draft_head()) return Drafter();
  spdlog::info("{} guesses ahead with its own draft head", shared.model.description.name);
  return Drafter(&shared.draft_head.emplace(
      std::bind_front(&Deployment::guess, &deployment), [&deployment] { return deployment.totals(); },
      deployment.vocab_size()));
}

void ModelRunner::regroup(Shared& shared, const std::string& reason) {
  status_.announce({EngineState::regrouping, reason});
  bring_up(shared, EngineState::regrouping);
}

// The default model waits until the nodes can hold it, though it lets other models' jobs pass. Any other
// gives up.
void ModelRunner::bring_up(Shared& shared, EngineState meanwhile) try {
  HostedModel& model = shared.model;
  const auto deadline = std::chrono::steady_clock::now() + handover_limit;
  save_cache(SaveReason::change,
             [&] { return std::chrono::steady_clock::now() < deadline && !stop_.stop_requested(); });
  std::unique_lock lock(mutex_);
  Shared* const earlier = std::exchange(latest_, &shared);
  lock.unlock();
  if (shared.generator) shared.generator->forget_cluster();
  catalog_.set_state(model.slot, ModelState::loading);
  if (meanwhile == EngineState::switching) spdlog::info("changing to {}", model.description.name);
  std::stop_source give_up;
  const std::stop_callback on_stop(stop_, [&] { give_up.request_stop(); });
  const auto on_progress = [&](const Progress& progress) {
    if (progress.is_stuck && model.slot > 0) {
      if (give_up.request_stop()) {
        give_up_on(model, progress.cause.empty() ? progress.message : progress.cause);
      }
      return;
    }
    if (progress.is_stuck) meanwhile = EngineState::starting;
    const bool names_it = meanwhile == EngineState::switching;
    status_.announce({meanwhile, names_it ? fmt::format("{}: {}", model.description.name, progress.message)
                                          : progress.message});
    if (!progress.is_stuck || queue_.load().running == 0) return;
    catalog_.set_state(model.slot, ModelState::failed, progress.message);
    give_up.request_stop();
  };
  const ModelId weights = shared.deployment.model_id();
  const bool is_up = shared.deployment.bring_up(give_up.get_token(), on_progress);
  if (shared.deployment.model_id() != weights) {
    queue_.fail_begun("the model's files were replaced during the reply");
  }
  if (!is_up) {
    // A model that gave up over its files has not touched the nodes.
    lock.lock();
    if (model.slot > 0 && earlier != nullptr && earlier->deployment.is_up()) latest_ = earlier;
    return;
  }
  if (!shared.generator) shared.embedder = make_decoder_embedder(model.description, shared.deployment);
  model.takes_checkpoints = shared.deployment.cache_room().has_fixed_state();
  note_context(shared);
  catalog_.set_state(model.slot, ModelState::loaded);
  status_.announce({EngineState::ready, ""});
} catch (const std::exception& error) {
  if (shared.model.slot == 0) throw;
  give_up_on(shared.model, error.what());
}

void ModelRunner::note_context(Shared& shared) {
  shared.model.context = shared.embedder ? shared.embedder->max_tokens() : shared.deployment.context();
  shared.nodes = shared.deployment.status().nodes.size();
  for (auto& [slot, other] : shared_) {
    other.model.context_may_grow = other.generator && options_.context == 0 && other.nodes < shared.nodes;
  }
}

void ModelRunner::give_up_on(const HostedModel& model, const std::string& problem) {
  const std::string message = fmt::format("{} cannot be loaded: {}", model.description.name, problem);
  spdlog::warn("{}", message);
  catalog_.set_state(model.slot, ModelState::failed, problem);
  queue_.fail_jobs_of(model.slot, message);
}

void ModelRunner::note_what_is_loaded() {
  for (size_t slot = 0; slot < catalog_.size(); ++slot) {
    const bool has_given_way =
        !group_.compute().weights.holds(slot) && catalog_.entry(slot).state == ModelState::loaded;
    if (has_given_way) catalog_.set_state(slot, ModelState::unloaded);
  }
}

ClusterStatus ModelRunner::cluster() const {
  const std::lock_guard lock(mutex_);
  ClusterStatus view;
  if (latest_ != nullptr) {
    view = latest_->deployment.status();
    view.loads = 0;
  } else if (is_encoder(catalog_.model(0)->description)) {
    NodeReport root{
        .name = "root", .kernels = std::string(kernel_set_name(group_.compute().kernels)), .share = 1};
    root.weight_bytes = group_.compute().weights.bytes();
    root.resident_memory = resident_memory();
    view = {.nodes = {root}, .is_up = true};
  }
  for (const auto& [slot, shared] : shared_) view.loads += shared.deployment.status().loads;
  view.saved_in_memory = group_.compute().saved_state.bytes();
  view.saved_on_disk = disk_ ? disk_->bytes() : 0;
  return view;
}

}  // namespace bramble
