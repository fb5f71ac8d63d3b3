#include "engine/cluster/root.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/root/muster.h"
#include "engine/kernels/convert.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds report_interval{1};

void log_node(const NodeReport& node) {
  const auto [prefill, decode] = node.threads;
  spdlog::info("{}: {:.0f}% of the work, {} MB of weights, {} kernels, {} thread{}{}", node.name,
               100 * node.share, node.weight_bytes / 1'000'000, node.kernels, prefill,
               prefill == 1 ? "" : "s", decode == prefill ? "" : fmt::format(" ({} for decoding)", decode));
}

void require_one_machine(const Placement& placement) {
  for (const NodeFacts& node : placement.nodes) {
    if (node.info.machine == placement.nodes[0].info.machine) continue;
    throw std::runtime_error(fmt::format(
        "--link emulates a link between processes of one machine, and {} is on another", node.name));
  }
}

}  // namespace

struct Root::State {
  State(const ModelDescription& description, RootOptions root_options)
      : model(description),
        options(std::move(root_options)),
        config(configure(description, options.context, options.batch_size)),
        compute(options.host != nullptr ? Compute(&options.host->state_->compute)
                                        : Compute(options.threads, options.kernels)),
        muster(config, options, compute) {}

  void load(RootSession& attempt, Placement placement);
  void report(const Progress& progress);
  void embed(std::span<const Token> tokens);
  std::vector<NodeReport> collect_reports(bool measure_bandwidth);
  void check();
  void end_session();
  [[noreturn]] void fail(const std::string& symptom);

  template <class Change>
  void publish(const Change& change) {
    const std::lock_guard lock(status_mutex);
    change(status);
  }

  const ModelDescription& model;
  const RootOptions options;
  const ModelConfig config;
  Compute compute;
  Muster muster;
  std::unique_ptr<RootSession> session;
  size_t context = 0;
  CacheRoom cache_room;
  size_t sequence = 0;

  ProgressListener on_progress;
  std::string last_progress;
  std::vector<std::byte> file_row;
  std::vector<float> embeddings;  // [tokens][width]
  StepTotals earlier_totals;      // of ended sessions
  net::Clock::time_point next_report;
  bool worked_since_report = false;

  std::mutex status_mutex;
  ClusterStatus status;
};

void Root::State::report(const Progress& progress) {
  if (options.host != nullptr || std::exchange(last_progress, progress.message) == progress.message) return;
  spdlog::info("{}", progress.message);
  if (on_progress) on_progress(progress);
}

void Root::State::load(RootSession& attempt, Placement placement) {
  if (options.link != net::LinkSpeed{}) require_one_machine(placement);
  const std::vector<std::string> warnings =
      options.host != nullptr ? std::vector<std::string>() : warnings_for(placement);
  for (const std::string& warning : warnings) spdlog::warn("{}", warning);
  const auto start = net::Clock::now();
  const uint64_t sent = attempt.load(model, std::move(placement), options, compute, [&](double done) {
    report({fmt::format("loading the model: {:.0f}%", 100 * done)});
  });
  const std::vector<NodeReport> nodes = attempt.reports(false);
  const ModelConfig& placed = attempt.placement().config;
  context = placed.context;
  cache_room = {context + placed.spare_positions, attempt.placement().resting_positions};
  if (options.host != nullptr) return;
  for (const NodeReport& node : nodes) log_node(node);
  spdlog::info("loaded in {:.1f} s with a context of {} tokens{}",
               std::chrono::duration<double>(net::Clock::now() - start).count(), context,
               nodes.size() > 1 ? fmt::format("; sent {} MB of weights", sent / 1'000'000) : "");
  publish([&](ClusterStatus& now) { now = {nodes, true, now.absent, now.loads + 1, sent, warnings}; });
}

// Rows are read from the file on demand: the whole table would cost the root as much as several layers.
void Root::State::embed(std::span<const Token> tokens) {
  const Tensor& table = model.tensors.at({Role::embedding});
  const size_t width = config.hyper.width;
  file_row.resize(file_bytes(table.type, width));
  embeddings.resize(tokens.size() * width);
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (static_cast<size_t>(tokens[i]) >= config.hyper.vocab_size) {
      throw std::invalid_argument(fmt::format("token {} is outside the model's vocabulary of {}", tokens[i],
                                              config.hyper.vocab_size));
    }
    table.read_rows(static_cast<size_t>(tokens[i]), 1, file_row.data());
    dequantize(table.type, file_row.data(), std::span(embeddings).subspan(i * width, width));
  }
}

std::vector<NodeReport> Root::State::collect_reports(bool measure_bandwidth) try {
  std::vector<NodeReport> nodes = session->reports(measure_bandwidth);
  publish([&](ClusterStatus& now) { now.nodes = nodes; });
  next_report = net::Clock::now() + report_interval;
  worked_since_report = false;
  return nodes;
} catch (const net::LinkError& error) {
  fail(error.what());
}

void Root::State::check() {
  if (!session || session->roster().alarm().stop_requested()) fail("the model is not loaded");
}

void Root::State::end_session() {
  if (session) {
    earlier_totals = earlier_totals + session->rank().totals();
    muster.excuse(session->roster().leavers());
  }
  session.reset();
  publish([](ClusterStatus& now) { now.is_up = false; });
}

void Root::State::fail(const std::string& symptom) {
  const std::string cause = session ? muster.handle_fault(session->roster().explain(symptom)) : symptom;
  end_session();
  throw ModelUnavailable(cause);
}

Root::Root(const ModelDescription& model, RootOptions options)
    : state_(std::make_unique<State>(model, std::move(options))) {}

Root::~Root() = default;

bool Root::bring_up(const std::stop_token& stop, const ProgressListener& on_progress) {
  State& state = *state_;
  state.end_session();
  state.on_progress = on_progress;
  state.last_progress.clear();
  const auto report = [&](const Progress& progress, const std::vector<AbsentWorker>& absent) {
    state.publish([&](ClusterStatus& now) { now.absent = absent; });
    state.report(progress);
  };
  const auto load = [&](RootSession& attempt, Placement placement) {
    state.load(attempt, std::move(placement));
  };
  state.session = state.muster.gather(stop, report, load, false);
  return state.session != nullptr;
}

std::optional<Placement> Root::plan(const std::stop_token& stop) {
  std::optional<Placement> result;
  const auto report = [&](const Progress& progress, const std::vector<AbsentWorker>& absent) {
    if (!absent.empty()) state_->report(progress);
  };
  state_->muster.gather(
      stop, report, [&](RootSession&, Placement placement) { result = std::move(placement); }, true);
  return result;
}

std::optional<std::string> Root::pending_change() {
  State& state = *state_;
  state.check();
  if (state.worked_since_report) state.muster.forgive_faults();
  if (const Roster::Member* leaver = state.session->roster().find_leaver()) {
    return leaver->peer.name + " is leaving";
  }
  if (const Census news = state.muster.news(); !news.usable.empty()) {
    return news.usable[0].peer.name + " is joining";
  }
  if (state.worked_since_report) state.collect_reports(false);
  return std::nullopt;
}

size_t Root::vocab_size() const {
  return state_->config.hyper.vocab_size;
}

size_t Root::context() const {
  return state_->context;
}

size_t Root::batch_size() const {
  return state_->config.batch_size;
}

CacheRoom Root::cache_room() const {
  return state_->cache_room;
}

void Root::keep(size_t sequence, size_t source, size_t positions) try {
  state_->check();
  state_->session->rank().keep(sequence, source, positions);
} catch (const net::LinkError& error) {
  state_->fail(error.what());
}

void Root::select(size_t sequence) {
  state_->sequence = sequence;
}

std::span<const float> Root::evaluate(std::span<const Token> tokens, size_t position, size_t logit_rows,
                                      size_t best_logits) {
  State& state = *state_;
  state.check();
  const Step step{position, tokens.size(), logit_rows, best_logits, state.sequence};
  validate(step, state.session->placement().config);
  if (state.options.is_elastic && net::Clock::now() > state.next_report) state.collect_reports(false);
  state.worked_since_report = true;
  Rank& rank = state.session->rank();
  rank.profile().start();
  state.embed(tokens);
  try {
    return rank.step(step, state.embeddings);
  } catch (const net::LinkError& error) {
    state.fail(error.what());
  }
}

StepTotals Root::totals() const {
  return state_->earlier_totals + (state_->session ? state_->session->rank().totals() : StepTotals{});
}

StageSeconds Root::profile() {
  state_->check();
  return state_->session->rank().profile().seconds();
}

std::vector<NodeReport> Root::nodes(bool measure_bandwidth) {
  state_->check();
  return state_->collect_reports(measure_bandwidth);
}

ClusterStatus Root::status() const {
  ClusterStatus status;
  state_->publish([&](const ClusterStatus& now) { status = now; });
  const Census news = state_->muster.news();
  for (const auto* workers : {&news.missing, &news.others, &news.usable}) {
    for (const Sighting& worker : *workers) {
      std::erase_if(status.absent, [&](const AbsentWorker& old) { return old.name == worker.peer.name; });
      status.absent.push_back({worker.peer.name, worker.problem});
    }
  }
  return status;
}

}  // namespace bramble
