#include "engine/cluster/deployment.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/loading/file_recovery.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/balancer.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/start_ranks.h"
#include "engine/model/cost.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds report_interval{1};
// A slow root takes seconds to measure itself, so while requests keep coming it does that rarely.
constexpr std::chrono::seconds busy_trial_interval{30};

void log_node(const NodeReport& node) {
  const auto [prefill, decode] = node.threads;
  spdlog::info("{}: {:.0f}% of the work, {} MB of weights, {} kernels, {} thread{}{}", node.name,
               100 * node.share, node.weight_bytes / 1'000'000, node.kernels, prefill,
               prefill == 1 ? "" : "s", decode == prefill ? "" : fmt::format(" ({} for decoding)", decode));
}

void log_new_troubles(const NodeReport& before, const NodeReport& now) {
  if (now.is_throttled > before.is_throttled) spdlog::warn("{} is throttled; check its cooling", now.name);
  if (now.lacks_power > before.lacks_power) {
    spdlog::warn("{} is short of power; use a stronger supply", now.name);
  }
}

void require_one_machine(const Placement& placement) {
  for (const NodeFacts& node : placement.nodes) {
    if (node.info.machine == placement.nodes[0].info.machine) continue;
    throw std::runtime_error(fmt::format(
        "--link emulates a link between processes of one machine, and {} is on another", node.name));
  }
}

}  // namespace

struct Deployment::Impl {
  Impl(WorkerGroup& nodes, const ModelDescription& description, DeploymentOptions own_options)
      : group(nodes),
        options(std::move(own_options)),
        config(configure(description, options.context, options.batch_size)),
        checkpoint_room(checkpoint_positions(config)),
        reader(description, options.cache_dir) {}

  Placement place_on(const SearchResult& search, bool needs_speeds);
  void start(Placement chosen);
  void report(const Progress& progress);
  std::vector<NodeReport> ask_nodes(bool measure_bandwidth);
  std::vector<NodeReport> refresh_reports(bool measure_bandwidth);
  std::span<const float> step(const Step& step, std::span<const Token> tokens);
  void forget_session();
  void try_root(bool is_idle);
  std::optional<std::string> rebalance(bool is_idle);
  [[noreturn]] void give_up_session(const std::string& cause);

  // Runs order(rank), and turns a lost worker, a failed read or a lack of memory into ModelUnavailable.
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
  const size_t checkpoint_room;
  ModelReader reader;

  Placement placement;
  std::optional<Rank> rank;    // while the group's session is this deployment's
  size_t largest_context = 0;  // so far
  size_t sequence = 0;
  size_t session_tokens = 0;       // evaluated in this session, during this request
  size_t most_session_tokens = 0;  // of its failed sessions
  Balancer balancer{options};
  bool watches_speeds = false;  // in this session

  ProgressListener on_progress;
  std::string last_progress;
  StepTotals earlier_totals;  // of ended sessions
  net::Clock::time_point next_report;
  net::Clock::time_point next_busy_trial;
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

Placement Deployment::Impl::place_on(const SearchResult& search, bool needs_speeds) {
  GivenShares given{.is_complete = search.missing.empty()};
  if (!options.shares.empty()) {
    given.shares = {options.shares[0]};
    for (const FoundWorker& worker : search.usable) {
      given.shares.push_back(options.shares.at(worker.entry.value() + 1));
    }
  }
  std::optional<WeightType> measured_type;
  watches_speeds = group.options().is_elastic &&
                   is_shared_by_speed(config, {}, search.usable.size() + (group.spares().empty() ? 1 : 2));
  if (needs_speeds || watches_speeds || is_shared_by_speed(config, options, search.usable.size() + 1)) {
    measured_type = config.type_of(typical_matrix(config.spec).id);
  }
  std::vector<NodeFacts> nodes = group.describe_nodes(measured_type);
  nodes[0].only_leads = group.spares().contains(nodes[0].info.id);
  Placement chosen = place(config, std::move(nodes), options, given, largest_context);
  group.announce_start(search);
  return chosen;
}

void Deployment::Impl::start(Placement chosen) {
  if (options.link != net::LinkSpeed{}) require_one_machine(chosen);
  const std::vector<std::string> warnings =
      options.is_quiet ? std::vector<std::string>() : warnings_for(chosen);
  for (const std::string& warning : warnings) spdlog::warn("{}", warning);
  const auto start = net::Clock::now();
  assign_ranks(group, chosen, reader.id(), options, rank);
  const uint64_t sent = load_ranks(group, *rank, reader, [&](double done) {
    report({fmt::format("loading the model: {:.0f}%", 100 * done)});
  });
  placement = std::move(chosen);
  next_busy_trial = net::Clock::now() + busy_trial_interval;
  const double seconds = std::chrono::duration<double>(net::Clock::now() - start).count();
  if (watches_speeds) balancer.start(placement, seconds);
  const std::vector<NodeReport> nodes = ask_nodes(false);
  largest_context = std::max(largest_context, placement.config.context);
  if (options.is_quiet) return;
  for (const NodeReport& node : nodes) log_node(node);
  spdlog::info("loaded in {:.1f} s with a context of {} tokens{}", seconds, placement.config.context,
               nodes.size() > 1 ? fmt::format("; sent {} MB of weights", sent / 1'000'000) : "");
  publish([&](ClusterStatus& now) { now = {nodes, true, {}, now.loads + 1, sent, warnings}; });
}

std::vector<NodeReport> Deployment::Impl::ask_nodes(bool measure_bandwidth) {
  std::vector<NodeReport> nodes;
  for (const RankReport& report : rank->collect_reports(measure_bandwidth)) {
    const size_t index = nodes.size();
    const NodeFacts& facts = placement.nodes[index];
    nodes.push_back(
        {report, index == 0 ? "root" : facts.name, facts.info.kernels, placement.share_of(index)});
  }
  if (!watches_speeds) return nodes;
  std::vector<StepTotals> totals(nodes.size());
  std::ranges::transform(nodes, totals.begin(), &RankReport::totals);
  balancer.observe(totals);
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i].is_slow = balancer.is_slow(i);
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
  if (group.options().is_elastic && net::Clock::now() > next_report) refresh_reports(false);
  worked_since_report = true;
  return with_rank([&](Rank& own) {
    own.profile().start();
    const std::span<const float> output = own.step(step, reader.look_up(tokens));
    session_tokens += tokens.size();
    return output;
  });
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

// A root without a share shows no speed in real work.
void Deployment::Impl::try_root(bool is_idle) {
  if (!is_idle && net::Clock::now() < next_busy_trial) return;
  const NodeFacts& root = placement.nodes[0];
  const std::optional<WeightType> type = group.spares().begin_trial(root.info.id);
  if (!type) return;
  const NodeSpeed speed = with_rank([&](Rank& /*rank*/) { return group.compute().measure_speed(*type); });
  next_busy_trial = net::Clock::now() + busy_trial_interval;
  group.spares().record_trial({root.name, root.info, speed, root.link});
}

std::optional<std::string> Deployment::Impl::rebalance(bool is_idle) {
  // A root whose workers have gone has all the work again.
  if (placement.nodes.size() == 1) group.spares().recall(group.compute().id);
  try_root(is_idle);
  for (const NodeFacts& spare : group.spares().take_trials()) {
    if (!balancer.would_gain_by(spare)) continue;
    group.remember_speeds({&spare, 1});
    group.spares().recall(spare.info.id);
    if (spare.info.id == group.compute().id) return "the root is fast again, and takes a share";
  }
  const std::optional<Adjustment> change = balancer.adjust();
  if (!change) return std::nullopt;
  group.remember_speeds(change->nodes);
  if (change->spare) {
    group.spares().add(change->nodes[*change->spare].info.id, config.type_of(typical_matrix(config.spec).id),
                       change->rest);
  }
  return change->reason;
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
  return self.rebalance(is_idle);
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

bool Deployment::takes_checkpoints() const {
  return impl_->checkpoint_room > 0;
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
  return {context() + impl_->placement.config.spare_positions, impl_->placement.idle_positions,
          impl_->checkpoint_room};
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
  return impl_->step({impl_->sequence, tokens.size(), logit_rows, Step::Output::logits, best_logits}, tokens);
}

std::span<const float> Deployment::hidden_states(std::span<const Token> tokens, size_t rows) {
  return impl_->step({impl_->sequence, tokens.size(), rows, Step::Output::hidden_states}, tokens);
}

SavedState Deployment::save(Range positions) {
  return impl_->with_rank([&](Rank& rank) { return rank.save(impl_->sequence, positions); });
}

void Deployment::load(const SavedState& saved) {
  impl_->with_rank([&](Rank& rank) { rank.load(impl_->sequence, saved); });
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
