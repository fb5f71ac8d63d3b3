#include "server/api/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "engine/engine.h"
#include "engine/io/outlet.h"

namespace bramble {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

// Prometheus's text format, version 0.0.4. Samples belong to the latest family.
class Exposition {
 public:
  // Prometheus's naming rules give the type, unless it is a histogram.
  Exposition& family(std::string_view name, std::string_view help, std::string_view type = "") {
    name_ = fmt::format("bramble_{}", name);
    if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    return *this;
  }

  template <class Number>
  void sample(Number value, const std::string& labels = "", std::string_view suffix = "") {
    text_ += fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : "{" + labels + "}", value);
  }

  void histogram(const Histogram& values, const std::string& labels = "") {
    const std::string others = labels.empty() ? "" : labels + ",";
    for (size_t i = 0; i < Histogram::bounds.size(); ++i) {
      sample(values.at_most[i], others + label("le", fmt::to_string(Histogram::bounds[i])), "_bucket");
    }
    sample(values.count, others + label("le", "+Inf"), "_bucket");
    sample(values.sum, labels, "_sum");
    sample(values.count, labels, "_count");
  }

  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

void expose_nodes(Exposition& out, const ClusterStatus& cluster) {
  std::vector<NodeReport> nodes = cluster.nodes;
  std::erase_if(nodes, [&](const NodeReport& node) {
    return std::ranges::count(cluster.absent, node.name, &AbsentWorker::name) > 0;
  });
  out.family("node_up", "1 if the node is computing its share.");
  for (const NodeReport& node : nodes) out.sample(cluster.is_up ? 1 : 0, label("node", node.name));
  for (const AbsentWorker& worker : cluster.absent) out.sample(0, label("node", worker.name));

  const auto each = [&](std::string_view name, std::string_view help, auto value) {
    out.family(name, help);
    for (const NodeReport& node : nodes) out.sample(std::invoke(value, node), label("node", node.name));
  };
  // A spare's troubles are why it is one.
  const auto trouble = [&](std::string_view name, std::string_view help, auto value, auto of_spare) {
    each(name, help, [&](const NodeReport& node) { return node.*value ? 1 : 0; });
    for (const AbsentWorker& worker : cluster.absent) {
      if (worker.is_spare) out.sample(worker.*of_spare ? 1 : 0, label("node", worker.name));
    }
  };
  const auto total = [](auto member) {
    return [member](const NodeReport& node) { return node.totals.*member; };
  };
  each("node_share_ratio", "The node's part of the work.", &NodeReport::share);
  trouble("node_slow", "1 if the node works at well under its measured speed, or is a spare.",
          &NodeReport::is_slow, &AbsentWorker::is_spare);
  trouble("node_throttled", "1 if the node has lately been throttled.", &NodeReport::is_throttled,
          &AbsentWorker::is_throttled);
  trouble("node_under_voltage", "1 if the node has lately been short of power.", &NodeReport::lacks_power,
          &AbsentWorker::lacks_power);
  each("node_compute_seconds_total", "Time spent computing.", total(&StepTotals::compute_seconds));
  each("node_wait_seconds_total", "Time spent waiting for other nodes.", total(&StepTotals::wait_seconds));
  each("node_sent_bytes_total", "Sent to other nodes.", total(&StepTotals::bytes_sent));
  each("node_received_bytes_total", "Received from other nodes.", total(&StepTotals::bytes_received));
  each("node_weight_bytes", "Weights held.", &NodeReport::weight_bytes);
  each("node_resident_memory_bytes", "Resident memory of the node's process.", &NodeReport::resident_memory);
  std::erase_if(nodes, [](const NodeReport& node) { return node.temperature <= 0; });
  each("node_temperature_celsius", "The CPU's temperature, where it is known.", &NodeReport::temperature);
}

}  // namespace

void Histogram::observe(double seconds) {
  for (size_t i = 0; i < bounds.size(); ++i) at_most[i] += seconds <= bounds[i] ? 1 : 0;
  ++count;
  sum += seconds;
}

void Metrics::record_request(std::string_view route, int status, double seconds) {
  const std::string name(route);
  const std::lock_guard lock(mutex_);
  ++requests_[{name, status}];
  durations_[name].observe(seconds);
}

void Metrics::record_first_token(double seconds) {
  const std::lock_guard lock(mutex_);
  first_token_.observe(seconds);
}

void Metrics::record_reply(const Finish& finish) {
  const std::lock_guard lock(mutex_);
  prompt_tokens_ += finish.prompt_tokens;
  cached_tokens_ += finish.cached_tokens;
  decode_tokens_ += finish.decode.tokens;
  drafted_tokens_ += finish.drafted_tokens;
  accepted_tokens_ += finish.accepted_tokens;
  prefill_seconds_ += finish.prefill.seconds;
  decode_seconds_ += finish.decode.seconds;
}

std::string Metrics::text() const {
  Exposition out;
  const std::lock_guard lock(mutex_);
  out.family("http_requests_total", "Requests answered.");
  for (const auto& [key, count] : requests_) {
    out.sample(count, label("route", key.first) + "," + label("status", std::to_string(key.second)));
  }
  out.family("http_request_duration_seconds", "From a request's headers to its answer's end.", "histogram");
  for (const auto& [route, durations] : durations_) out.histogram(durations, label("route", route));
  out.family("time_to_first_token_seconds", "From a request's headers to its first token.", "histogram")
      .histogram(first_token_);
  out.family("generated_tokens_total", "Tokens generated, as they come.").sample(generated_tokens());
  out.family("prompt_tokens_total", "Prompt tokens of finished replies.").sample(prompt_tokens_);
  out.family("cached_tokens_total", "Those prompt tokens that were in the cache.").sample(cached_tokens_);
  out.family("prefill_seconds_total", "Time spent on the other prompt tokens.").sample(prefill_seconds_);
  out.family("decode_tokens_total", "Tokens of finished replies after the first.").sample(decode_tokens_);
  out.family("decode_seconds_total", "Time spent on those tokens.").sample(decode_seconds_);
  out.family("draft_tokens_total", "Tokens drafted for finished replies.").sample(drafted_tokens_);
  out.family("draft_accepted_tokens_total", "Those drafted tokens that were right.").sample(accepted_tokens_);
  out.family("embedded_tokens_total", "Tokens of the passages that were embedded or ranked.")
      .sample(embedded_tokens_.load());
  out.family("log_lines_dropped_total", "Log lines that stderr did not take.")
      .sample(Outlet::dropped_lines());
  return out.text();
}

std::string engine_metrics(bool takes_requests, const QueueLoad& load, const ClusterStatus& cluster) {
  Exposition out;
  out.family("ready", "1 if the server takes requests.").sample(takes_requests ? 1 : 0);
  out.family("requests_running", "Requests that the model is working on.").sample(load.running);
  out.family("requests_waiting", "Requests in the queue.").sample(load.waiting);
  out.family("model_loads_total", "Times that the model was loaded across the nodes.").sample(cluster.loads);
  expose_nodes(out, cluster);
  return out.text();
}

}  // namespace bramble
