#include "engine/cluster/root.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "engine/cluster/root_session.h"
#include "engine/kernels/convert.h"

namespace bramble {
namespace {

constexpr net::Milliseconds retry_interval{250};

// Enough tokens for each matrix that reading its weights hides behind the arithmetic. An expert sees only a
// few of a batch's tokens.
size_t default_batch_size(const Hyperparameters& hyper) {
  return hyper.experts > 0 ? 256 : 96;
}

ModelConfig configure(const ModelDescription& model, const RootOptions& options) {
  if (options.workers.size() >= max_ranks) {
    throw std::runtime_error(
        fmt::format("{} workers are too many; the most is {}", options.workers.size(), max_ranks - 1));
  }
  ModelConfig config = config_of(model);
  config.context = std::min({options.context, model.hyper.trained_context, max_context});
  if (config.context < options.context) {
    spdlog::warn("the model takes a context of at most {} tokens; using that in place of {}", config.context,
                 options.context);
  }
  config.batch_size =
      options.batch_size > 0 ? std::min(options.batch_size, max_batch_size) : default_batch_size(model.hyper);
  return config;
}

double seconds(net::Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

std::vector<NodeReport> reports_of(RootSession& session, const Compute& compute, bool measure_bandwidth) {
  const std::vector<RankReport> reports = session.rank().collect_reports(measure_bandwidth);
  std::vector<NodeReport> nodes{{reports[0], "root", compute.kernels.name}};
  for (const auto& member : session.roster().members()) {
    nodes.push_back({reports[nodes.size()], member.peer.name, member.info.kernels});
  }
  return nodes;
}

void log_node(const NodeReport& node) {
  const auto [prefill, decode] = node.threads;
  spdlog::info("{}: {} MB of weights, {} kernels, {} thread{}{}", node.name, node.weight_bytes / 1'000'000,
               node.kernels, prefill, prefill == 1 ? "" : "s",
               decode == prefill ? "" : fmt::format(" ({} for decoding)", decode));
}

void sleep_unless_stopped(const std::stop_token& stop, net::Milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
}

}  // namespace

struct Root::State {
  State(const ModelDescription& description, RootOptions options)
      : model(description),
        config(configure(description, options)),
        workers(std::move(options.workers)),
        compute(options.threads, options.kernels) {}

  // Returns why the cluster is not up yet, or nothing.
  std::optional<std::string> try_bring_up(const std::stop_token& stop, const StatusListener& report);
  void embed(std::span<const Token> tokens);
  [[noreturn]] void fail(const std::string& symptom);

  const ModelDescription& model;
  ModelConfig config;
  std::vector<net::Address> workers;
  Compute compute;
  std::unique_ptr<RootSession> session;
  bool was_up = false;
  std::vector<std::byte> file_row;
  std::vector<float> embeddings;  // [tokens][width]
  StepTotals totals;
};

std::optional<std::string> Root::State::try_bring_up(const std::stop_token& stop,
                                                     const StatusListener& report) {
  auto attempt = std::make_unique<RootSession>();
  const std::stop_callback on_stop(stop,
                                   [alarm = attempt->roster().alarm()]() mutable { alarm.request_stop(); });
  try {
    attempt->roster().enlist(workers);
    config.context = fit_context(config, attempt->memory());
    report("loading the model");
    const auto start = net::Clock::now();
    attempt->load(model, config, compute);
    for (const NodeReport& node : reports_of(*attempt, compute, false)) log_node(node);
    spdlog::info("loaded in {:.1f} s with a context of {} tokens", seconds(net::Clock::now() - start),
                 config.context);
    session = std::move(attempt);
  } catch (const net::LinkError& error) {
    return "waiting for the workers: " + attempt->roster().explain(error.what());
  } catch (const DoesNotFit& error) {
    // It fitted before, so whatever took the memory may give it back.
    if (!was_up) throw;
    return fmt::format("waiting for memory: {}", error.what());
  }
  was_up = true;
  return std::nullopt;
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

void Root::State::fail(const std::string& symptom) {
  const std::string cause = session ? session->roster().explain(symptom) : symptom;
  session.reset();
  throw ModelUnavailable(cause);
}

Root::Root(const ModelDescription& model, RootOptions options)
    : state_(std::make_unique<State>(model, std::move(options))) {}

Root::~Root() = default;

bool Root::bring_up(const std::stop_token& stop, const StatusListener& on_status) {
  state_->session.reset();
  std::string last_status;
  const auto report = [&](const std::string& status) {
    if (std::exchange(last_status, status) == status) return;
    spdlog::info("{}", status);
    if (on_status) on_status(status);
  };
  while (const auto obstacle = state_->try_bring_up(stop, report)) {
    if (stop.stop_requested()) return false;
    report(*obstacle);
    sleep_unless_stopped(stop, retry_interval);
  }
  return true;
}

void Root::check() {
  if (!state_->session || state_->session->roster().alarm().stop_requested())
    state_->fail("the model is not loaded");
}

size_t Root::vocab_size() const {
  return state_->config.hyper.vocab_size;
}

size_t Root::context() const {
  return state_->config.context;
}

size_t Root::batch_size() const {
  return state_->config.batch_size;
}

std::span<const float> Root::evaluate(std::span<const Token> tokens, size_t position, size_t logit_rows) {
  check();
  State& state = *state_;
  const Step step{position, tokens.size(), logit_rows};
  validate(step, state.config);
  const auto start = net::Clock::now();
  Rank& rank = state.session->rank();
  const net::Traffic before = rank.mesh().traffic();
  rank.profile().start();
  state.embed(tokens);
  std::span<const float> logits;
  try {
    logits = rank.step(step, state.embeddings);
  } catch (const net::LinkError& error) {
    state.fail(error.what());
  }
  const net::Traffic& after = rank.mesh().traffic();
  state.totals.wait_seconds += seconds(after.time - before.time);
  state.totals.compute_seconds += seconds(net::Clock::now() - start - (after.time - before.time));
  state.totals.bytes_sent += after.bytes_sent - before.bytes_sent;
  state.totals.bytes_received += after.bytes_received - before.bytes_received;
  return logits;
}

StepTotals Root::totals() const {
  return state_->totals;
}

StageSeconds Root::profile() {
  check();
  return state_->session->rank().profile().seconds();
}

std::vector<NodeReport> Root::nodes(bool measure_bandwidth) {
  check();
  try {
    return reports_of(*state_->session, state_->compute, measure_bandwidth);
  } catch (const net::LinkError& error) {
    state_->fail(error.what());
  }
}

}  // namespace bramble
