#include "engine/cluster/deployment.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/loading/file_recovery.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/rebalancer.h"
#include "engine/cluster/start_ranks.h"
#include "engine/model/cost.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds report_interval{1};

void require_one_machine(const Placement& placement) {
  for (const NodeFacts& node : placement.nodes) {
    if (node.info.machine == placement.nodes[0].info.machine) continue;
    throw std::runtime_error(fmt::format(
        "--link emulates a link between processes of one machine, and {} is on another", node.name));
  }
}

CacheRoom cache_room_of(const Placement& placement) {
  const ModelConfig& config = placement.config;
  const Partition partition = placement.partition();
  return {.in_all = config.context + config.spare_positions,
          .idle = placement.idle_positions,
          .checkpoint = checkpoint_positions(config),
          .copy_bytes = placement.copy_bytes,
          .copy_bytes_per_position = cache_bytes_per_position(config, partition.slices[0]),
          .is_on_workers = placement.nodes.size() > 1};
}

}  // namespace

struct Deployment::Impl {
  Impl(WorkerGroup& nodes, const ModelDescription& description, DeploymentOptions own_options)
      : group(nodes),
        options(std::move(own_options)),
        config(configure(description, options)),
        shapes(state_shapes(config.spec)),
        typical_type(config.type_of(typical_matrix(config.spec).id)),
        reader(description, options.cache_dir) {}

  std::vector<NodeFacts> describe_nodes(bool needs_speeds);
  Placement place_on(const SearchResult& search, bool needs_speeds);
  void start(Placement chosen);
  void report(const Progress& progress);
  std::vector<NodeReport> ask_nodes(bool measure_bandwidth);
  std::vector<NodeReport> refresh_reports(bool measure_bandwidth);
  std::span<const float> step(const Step& step, std::span<const Token> tokens);
  std::span<const float> step_in_parts(Step whole, std::span<const Token> tokens);
  void require_size(StateRun run, size_t bytes) const;
  void forget_session();
  [[noreturn]] void give_up_session(const std::string& cause);

  // Runs order(rank), and turns a lost worker or GPU, a failed read or a lack of memory into
  // ModelUnavailable.
  template <class Order>
  auto with_rank(const Order& order) {
    if (!rank) throw ModelUnavailable("the model is not loaded");
    try {
      if (group.channels().alarm().stop_requested()) throw net::LinkError("the session was interrupted");
      return order(*rank);
    } catch (const net::LinkError& error) {
      // A replay that gets further than any before it is an advance.
      if (session_tokens > most_session_tokens) group.clear_faults();
      most_session_tokens = std::max(most_session_tokens, session_tokens);
      group.fail_session(error);
    } catch (const ReadError& error) {
      // Nobody would bring a draft model up again. The step has not begun, so its ranks can stay.
      if (!group.options().is_elastic) throw ModelUnavailable(error.what());
      give_up_session(error.what());
    } catch (const gpu::DeviceError& error) {
      give_up_session(group.compute().explain(error));
    } catch (const OutOfMemory& error) {
      give_up_session(fmt::format("the root is {}", error.what()));
    } catch (const std::bad_alloc&) {
      give_up_session("the root is out of memory");
    }
  }

  template <class Change>
  void publish(const Change& change) {
    const std::lock_guard lock(status_mutex);
    change(status);
  }

  WorkerGroup& group;
  const DeploymentOptions options;
  const ModelConfig config;
  const std::vector<StateShape> shapes;
  const WeightType typical_type;
  ModelReader reader;

  Placement placement;
  CacheRoom room;
  size_t step_tokens = 0;      // of a prompt
  std::optional<Rank> rank;    // while the group's session is this deployment's
  size_t largest_context = 0;  // so far
  size_t sequence = 0;
  size_t session_tokens = 0;       // evaluated in this session, during this request
  size_t most_session_tokens = 0;  // of its failed sessions
  Rebalancer rebalancer{group, options, typical_type};
  bool watches_speeds = false;  // in this session

  ProgressListener on_progress;
  std::string last_progress;
  StepTotals earlier_totals;  // of ended sessions
  net::Clock::time_point next_report;
  bool worked_since_report = false;

  std::mutex status_mutex;
  ClusterStatus status;
};

void Deployment::Impl::report(const Progress& progress) {
  if (options.is_quiet) return;
  if (std::exchange(last_progress, progress.message) != progress.message) {
    spdlog::info("{}", progress.message);
  }
  if (on_progress) on_progress(progress);
}

std::vector<NodeFacts> Deployment::Impl::describe_nodes(bool needs_speeds) {
  if (!options.emulation.has_own_clocks) {
    return group.describe_nodes(needs_speeds ? std::optional(typical_type) : std::nullopt);
  }
  // Measured all at once, they would share the cores.
  std::vector<NodeFacts> nodes = group.describe_nodes(std::nullopt);
  const NodeSpeed speed = group.compute().measure_speed(typical_type);
  for (NodeFacts& node : nodes) node.speed = speed;
  return nodes;
}

Placement Deployment::Impl::place_on(const SearchResult& search, bool needs_speeds) {
  GivenShares given{.is_complete = search.missing.empty()};
  if (!options.shares.empty()) {
    given.shares = {options.shares[0]};
    for (const FoundWorker& worker : search.usable) {
      given.shares.push_back(options.shares.at(worker.entry.value() + 1));
    }
  }
  watches_speeds = group.options().is_elastic &&
                   is_shared_by_speed(config, {}, search.usable.size() + (group.spares().empty() ? 1 : 2));
  std::vector<NodeFacts> nodes = describe_nodes(
      needs_speeds || watches_speeds || is_shared_by_speed(config, options, search.usable.size() + 1));
  nodes[0].only_leads = group.spares().contains(nodes[0].info.id);
  // The speeds say little of a model that is too small to be measured for.
  if (given.shares.empty() && !is_shared_by_speed(config, options, nodes.size())) {
    given = {std::vector<double>(nodes.size()), false};
  }
  Placement chosen = place(config, std::move(nodes), options, given, largest_context);
  group.announce_start(search);
  return chosen;
}

void Deployment::Impl::start(Placement chosen) {
  if (options.emulation != net::Emulation{}) require_one_machine(chosen);
  const std::vector<std::string> warnings =
      options.is_quiet ? std::vector<std::string>() : warnings_for(chosen);
  for (const std::string& warning : warnings) spdlog::warn("{}", warning);
  const auto start = net::Clock::now();
  room = cache_room_of(chosen);
  step_tokens = prefill_step_tokens(chosen.config, chosen.partition());
  group.compute().saved_state.limit(room.copy_bytes + room.in_all * room.copy_bytes_per_position);
  assign_ranks(group, chosen, reader.id(), options, rank);
  const uint64_t sent = load_ranks(group, *rank, reader, [&](double done) {
    report({fmt::format("loading the model: {:.0f}%", 100 * done)});
  });
  placement = std::move(chosen);
  const double seconds = std::chrono::duration<double>(net::Clock::now() - start).count();
  if (watches_speeds) rebalancer.start(placement, seconds);
  const std::vector<NodeReport> nodes = ask_nodes(false);
  largest_context = std::max(largest_context, placement.config.context);
  if (options.is_quiet) return;
  log_nodes(nodes);
  spdlog::info("loaded in {:.1f} s with a context of {} tokens{}", seconds, placement.config.context,
               nodes.size() > 1 ? fmt::format("; sent {} MB of weights", sent / 1'000'000) : "");
  publish([&](ClusterStatus& now) { now = {nodes, true, {}, now.loads + 1, sent, warnings}; });
}

std::vector<NodeReport> Deployment::Impl::ask_nodes(bool measure_bandwidth) {
  std::vector<NodeReport> nodes;
  const Partition partition = placement.partition();
  for (const RankReport& report : rank->collect_reports(measure_bandwidth)) {
    const size_t index = nodes.size();
    const NodeFacts& facts = placement.nodes[index];
    const Slice& slice = partition.slices[index];
    nodes.push_back({report, index == 0 ? "root" : facts.name,
                     kernels_for(config.spec, slice, facts.info.kernels), partition.share_of(index),
                     partition.stage_of(index), partition.layers_of(index), false,
                     slice.uses_gpu() ? facts.info.gpu.name : "", slice.gpu_layers()});
  }
  if (!watches_speeds) return nodes;
  std::vector<StepTotals> totals(nodes.size());
  std::ranges::transform(nodes, totals.begin(), &RankReport::totals);
  rebalancer.balancer.observe(totals);
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i].is_slow = rebalancer.balancer.is_slow(i);
  return nodes;
}

std::vector<NodeReport> Deployment::Impl::refresh_reports(bool measure_bandwidth) {
  std::vector<NodeReport> nodes = with_rank([&](Rank& /*rank*/) { return ask_nodes(measure_bandwidth); });
  publish([&](ClusterStatus& now) {
    for (size_t i = 0; i < std::min(nodes.size(), now.nodes.size()); ++i) {
      log_new_troubles(now.nodes[i], nodes[i]);
    }
    now.nodes = nodes;
  });
  next_report = net::Clock::now() + report_interval;
  worked_since_report = false;
  return nodes;
}

std::span<const float> Deployment::Impl::step(const Step& step, std::span<const Token> tokens) {
  // A report would empty the pipeline.
  const bool may_report = group.options().is_elastic && rank && !rank->has_steps_in_flight();
  if (may_report && net::Clock::now() > next_report) refresh_reports(false);
  worked_since_report = true;
  return with_rank([&](Rank& own) {
    own.profile().start();
    const std::span<const float> output = own.step(step, reader.look_up(tokens));
    session_tokens += tokens.size();
    return output;
  });
}

std::span<const float> Deployment::Impl::step_in_parts(Step whole, std::span<const Token> tokens) {
  if (!rank || tokens.size() > config.batch_size) return step(whole, tokens);  // which refuses it
  while (tokens.size() > step_tokens && tokens.size() - step_tokens >= whole.output_rows) {
    step({sequence, step_tokens}, tokens.first(step_tokens));
    tokens = tokens.subspan(step_tokens);
  }
  whole.tokens = tokens.size();
  return step(whole, tokens);
}

void Deployment::Impl::require_size(StateRun run, size_t bytes) const {
  if (bytes != bramble::saved_bytes(shapes, run)) {
    throw std::invalid_argument("saved state is of a model with other layers or heads");
  }
}

void Deployment::Impl::forget_session() {
  if (rank) earlier_totals = earlier_totals + rank->totals();
  rank.reset();
  session_tokens = 0;
  publish([](ClusterStatus& now) { now.is_up = false; });
}

// The ranks may be at different points of a step. The next session starts with empty sequences, which also
// frees their memory.
void Deployment::Impl::give_up_session(const std::string& cause) {
  group.end_session();
  throw ModelUnavailable(cause);
}

Deployment::Deployment(WorkerGroup& group, const ModelDescription& model, DeploymentOptions options)
    : impl_(std::make_unique<Impl>(group, model, std::move(options))) {}

Deployment::~Deployment() {
  if (impl_->rank) impl_->group.end_session();
}

bool Deployment::bring_up(const std::stop_token& stop, const ProgressListener& on_progress) {
  Impl& self = *impl_;
  self.on_progress = on_progress;
  self.last_progress.clear();
  const auto start = [&](const SearchResult& search) {
    // Once the model has run, a lack of memory or of threads is worth waiting out.
    const auto wait_out = [&](const std::exception& error) {
      if (self.largest_context > 0) throw DoesNotFit(fmt::format("the root was refused: {}", error.what()));
    };
    try {
      Placement placement = self.place_on(search, false);
      self.report({"loading the model"});
      self.start(std::move(placement));
    } catch (const OutOfMemory& error) {
      wait_out(error);
      throw;
    } catch (const std::bad_alloc& error) {
      wait_out(error);
      throw;
    } catch (const std::system_error& error) {
      wait_out(error);
      throw;
    }
  };
  const WorkerGroup::Use use{.start = start,
                             .release = [&self] { self.rank.value().release(); },
                             .on_end = [&self] { self.forget_session(); },
                             .on_wait = [&](const Progress& progress) { self.report(progress); },
                             .has_run = self.largest_context > 0};
  if (self.rank) self.group.end_session();
  if (!self.group.options().is_elastic) return self.group.start_session(stop, use);
  return load_when_whole(
      self.reader, self.group.compute().pool.pulse(), stop,
      [&] { return self.group.start_session(stop, use); },
      [&](const std::string& cause) { self.report({cause, true}); });
}

std::optional<Placement> Deployment::plan(const std::stop_token& stop) {
  Impl& self = *impl_;
  std::optional<Placement> result;
  self.group.end_session();
  self.group.start_session(
      stop, {.start = [&](const SearchResult& search) { result = self.place_on(search, true); },
             .on_wait = [&](const Progress& progress) { self.report(progress); }});
  self.group.end_session();
  return result;
}

std::optional<std::string> Deployment::pending_change() {
  Impl& self = *impl_;
  std::optional<std::string> change =
      self.with_rank([&](Rank& /*rank*/) { return self.group.pending_change(); });
  if (!change) change = self.reader.damage();
  const bool is_idle = !self.worked_since_report;
  if (!is_idle) {
    self.session_tokens = self.most_session_tokens = 0;
    self.group.clear_faults();
    if (!change) self.refresh_reports(false);
  }
  if (change || !self.watches_speeds || !self.options.shares.empty()) return change;
  return self.with_rank(
      [&](Rank& /*rank*/) { return self.rebalancer.reason_to_change(self.placement, is_idle); });
}

bool Deployment::is_up() const {
  return impl_->rank.has_value();
}

uint64_t Deployment::idle_room() const {
  return impl_->placement.idle_rooms.at(0);
}

ModelId Deployment::model_id() const {
  return impl_->reader.id();
}

bool Deployment::has_draft_head() const {
  return impl_->config.spec.has_draft_head;
}

size_t Deployment::vocab_size() const {
  return impl_->config.spec.vocab_size;
}

size_t Deployment::context() const {
  return impl_->placement.config.context;
}

size_t Deployment::batch_size() const {
  return impl_->config.batch_size;
}

CacheRoom Deployment::cache_room() const {
  return impl_->room;
}

size_t Deployment::resume(size_t sequence, size_t source, size_t most) {
  return impl_->with_rank([&](Rank& rank) { return rank.resume(sequence, source, most); });
}

void Deployment::checkpoint(size_t sequence) {
  impl_->with_rank([&](Rank& rank) { rank.checkpoint(sequence); });
}

void Deployment::drop_checkpoint(size_t sequence, size_t position) {
  impl_->with_rank([&](Rank& rank) { rank.drop_checkpoint(sequence, position); });
}

void Deployment::select(size_t sequence) {
  impl_->sequence = sequence;
}

void Deployment::accept(size_t tokens) {
  if (impl_->rank) impl_->rank->accept(tokens);
}

std::span<const float> Deployment::evaluate(std::span<const Token> tokens, size_t logit_rows,
                                            size_t best_logits) {
  return impl_->step_in_parts({impl_->sequence, tokens.size(), logit_rows, Step::Output::logits, best_logits},
                              tokens);
}

std::span<const float> Deployment::hidden_states(std::span<const Token> tokens, size_t rows) {
  return impl_->step_in_parts({impl_->sequence, tokens.size(), rows, Step::Output::hidden_states}, tokens);
}

std::span<const float> Deployment::guess(Token token, size_t earlier_guesses, size_t vocabulary,
                                         size_t best_logits) {
  return impl_->step({impl_->sequence, 1, vocabulary > 0 ? 1U : 0, Step::Output::guess, best_logits,
                      earlier_guesses, vocabulary},
                     {&token, 1});
}

// The spec has what the files do not settle, such as the RoPE for the context and whether a draft head runs.
std::string Deployment::state_id() const {
  const net::Message spec = wire::encode(impl_->config.spec);
  return fmt::format("{} {} {}", numerics_version, model_id().file_name(),
                     std::string_view(reinterpret_cast<const char*>(spec.data()), spec.size()));
}

size_t Deployment::saved_bytes(StateRun run) const {
  return bramble::saved_bytes(impl_->shapes, run);
}

void Deployment::save(size_t sequence, StateRun run, std::span<std::byte> bytes) {
  impl_->require_size(run, bytes.size());
  impl_->with_rank([&](Rank& rank) { rank.save(sequence, run, bytes); });
  impl_->group.compute().pool.pulse().beat();
}

void Deployment::load(size_t sequence, StateRun run, std::span<const std::byte> bytes) {
  impl_->require_size(run, bytes.size());
  impl_->with_rank([&](Rank& rank) { rank.load(sequence, run, bytes); });
  impl_->group.compute().pool.pulse().beat();
}

StepTotals Deployment::totals() const {
  return impl_->earlier_totals + (impl_->rank ? impl_->rank->totals() : StepTotals{});
}

ActivitySeconds Deployment::profile() {
  return impl_->with_rank([](Rank& rank) { return rank.profile().seconds(); });
}

std::vector<NodeReport> Deployment::nodes(bool measure_bandwidth) {
  return impl_->refresh_reports(measure_bandwidth);
}

ClusterStatus Deployment::status() const {
  ClusterStatus status;
  impl_->publish([&](const ClusterStatus& now) { status = now; });
  status.absent = impl_->group.absent();
  status.slot = impl_->options.slot;
  return status;
}

}  // namespace bramble
