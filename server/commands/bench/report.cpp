#include "server/commands/bench/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>

#include "engine/io/json_line.h"
#include "server/api/gpu_object.h"
#include "server/api/json_text.h"

namespace bramble {
namespace {

// Weights and KV cache read per second by all nodes. Known only when tokens are decoded one at a time.
std::optional<double> read_rate(const BenchReport& report, const Measurement& measurement) {
  const BenchCase& what = measurement.what;
  if (what.kind != BenchCase::Kind::decode || what.step_tokens > 1) return std::nullopt;
  uint64_t bytes = 0;
  for (const NodeReport& node : report.nodes) {
    bytes += node.bytes_per_token + node.kv_bytes_per_position * (what.depth + what.tokens / 2);
  }
  return static_cast<double>(bytes) * measurement.median();
}

// 0 unless it is known for all the memory that is read.
double total_bandwidth(const BenchReport& report) {
  if (std::ranges::any_of(report.nodes, &NodeReport::gpu_weight_bytes)) return 0;
  double total = 0;
  for (const NodeReport& node : report.nodes) total += node.read_bandwidth;
  return total;
}

uint64_t per_token(uint64_t total, const Measurement& measurement) {
  return total / (measurement.what.tokens * measurement.tokens_per_second.size());
}

uint64_t most_bytes_sent(const Measurement& measurement) {
  return per_token(std::ranges::max(measurement.totals, {}, &StepTotals::bytes_sent).bytes_sent, measurement);
}

// The root's mean, with what it spent reading ahead.
double exchange_seconds(const Measurement& measurement) {
  const StepTotals& root = measurement.totals[0];
  return root.wait_seconds / static_cast<double>(std::max<uint64_t>(root.exchanges, 1));
}

std::optional<std::string> emulated_link(const BenchReport& report) {
  if (report.emulation.link == net::LinkSpeed{}) return std::nullopt;
  return net::to_string(report.emulation.link);
}

std::string emulation_note(const BenchReport& report) {
  const auto link = emulated_link(report);
  if (!link) return "";
  return fmt::format("; all figures are for {}an EMULATED link of {}",
                     report.emulation.has_own_clocks ? "EMULATED nodes on " : "", *link);
}

std::string node_table(const BenchReport& report) {
  size_t width = 4;
  size_t kernels_width = 11;
  for (const NodeReport& node : report.nodes) {
    width = std::max(width, node.name.size());
    kernels_width = std::max(kernels_width, node.kernels.size());
  }
  std::string text = fmt::format(
      "{:<{}}  {:<{}}  share   layers  threads (prefill, decode)  weights MB  peak MB  read GB/s\n", "node",
      width, "kernels", kernels_width);
  for (const NodeReport& node : report.nodes) {
    text += fmt::format("{:<{}}  {:<{}}  {:>4.0f}%  {:>7}  {:>25}  {:>10}  {:>7}  {:>9}\n", node.name, width,
                        node.kernels, kernels_width, 100 * node.share, layers_text(node.layers),
                        fmt::format("{}, {}", node.threads.prefill, node.threads.decode),
                        node.weight_bytes / 1'000'000, node.peak_memory / 1'000'000,
                        node.read_bandwidth > 0 ? fmt::format("{:.1f}", node.read_bandwidth / 1e9) : "");
  }
  for (const NodeReport& node : report.nodes) {
    if (node.gpu.empty()) continue;
    text += fmt::format("{}: {}\n", node.name, gpu_text(node.gpu, node.gpu_layers, node.gpu_weight_bytes));
  }
  return text;
}

std::string speed_table(const BenchReport& report) {
  std::string text =
      fmt::format("{:<24}  tokens/s      +/-    GB/s  of read  sent B/token  us/exchange\n", "test");
  for (const Measurement& measurement : report.measurements) {
    const auto rate = read_rate(report, measurement);
    text += fmt::format("{:<24}  {:>8.2f}  {:>7.2f}  {:>6}  {:>7}  {:>12}  {:>11.0f}\n",
                        title_of(measurement.what), measurement.median(), measurement.standard_deviation(),
                        rate ? fmt::format("{:.1f}", *rate / 1e9) : "",
                        rate && total_bandwidth(report) > 0
                            ? fmt::format("{:.0f}%", 100 * *rate / total_bandwidth(report))
                            : "",
                        most_bytes_sent(measurement), 1e6 * exchange_seconds(measurement));
  }
  return text;
}

// The last is of a GPU.
std::span<const std::string_view> activities_of(const BenchReport& report) {
  return std::span(activity_names).first(activity_names.size() - (report.nodes[0].gpu.empty() ? 1 : 0));
}

std::string activity_table(const BenchReport& report) {
  std::string text = fmt::format("{:<24}", "% of the root's time");
  for (const std::string_view name : activities_of(report)) text += fmt::format("  {:>4}", name);
  for (const Measurement& measurement : report.measurements) {
    const double total = std::accumulate(measurement.activities.begin(), measurement.activities.end(), 0.0);
    text += fmt::format("\n{:<24}", title_of(measurement.what));
    for (size_t i = 0; i < activities_of(report).size(); ++i) {
      text += fmt::format("  {:>{}.1f}", 100 * measurement.activities[i] / total,
                          std::max<size_t>(4, activity_names[i].size()));
    }
  }
  return text + "\n";
}

Json test_json(const BenchReport& report, const Measurement& measurement) {
  Json activities = Json::object();
  for (size_t i = 0; i < activities_of(report).size(); ++i) {
    activities[std::string(activity_names[i])] = measurement.activities[i];
  }
  const auto rate = read_rate(report, measurement);
  return {{"kind", measurement.what.kind_name()},
          {"tokens", measurement.what.tokens},
          {"depth", measurement.what.depth},
          {"step_tokens", measurement.what.step_tokens},
          {"tokens_per_second", measurement.median()},
          {"standard_deviation", measurement.standard_deviation()},
          {"repetitions", measurement.tokens_per_second},
          {"bytes_read_per_second", rate ? Json(*rate) : Json()},
          {"bytes_sent_per_token", per_token(measurement.totals[0].bytes_sent, measurement)},
          {"bytes_received_per_token", per_token(measurement.totals[0].bytes_received, measurement)},
          {"most_bytes_sent_per_token", most_bytes_sent(measurement)},
          {"exchanges", measurement.totals[0].exchanges},
          {"seconds_per_exchange", exchange_seconds(measurement)},
          {"stage_seconds", activities}};
}

}  // namespace

std::string as_table(const BenchReport& report) {
  return fmt::format("{}, loaded in {:.1f} s{}\n\n{}\n{}\n{}", report.model, report.load_seconds,
                     emulation_note(report), node_table(report), speed_table(report), activity_table(report));
}

std::string as_json(const BenchReport& report) {
  Json nodes = Json::array();
  for (const NodeReport& node : report.nodes) {
    nodes.push_back(
        {{"name", node.name},
         {"kernels", node.kernels},
         {"gpu", gpu_object(node.gpu, node.gpu_layers, node.gpu_weight_bytes)},
         {"share", node.share},
         {"stage", node.stage ? Json(*node.stage) : Json()},
         {"first_layer", node.layers.begin},
         {"layers", node.layers.size()},
         {"prefill_threads", node.threads.prefill},
         {"decode_threads", node.threads.decode},
         {"weight_bytes", node.weight_bytes},
         {"peak_memory_bytes", node.peak_memory},
         {"read_bytes_per_second", node.read_bandwidth > 0 ? Json(node.read_bandwidth) : Json()}});
  }
  Json tests = Json::array();
  for (const Measurement& measurement : report.measurements) tests.push_back(test_json(report, measurement));
  const auto link = emulated_link(report);
  const Json result{{"model", report.model},
                    {"load_seconds", report.load_seconds},
                    {"weight_bytes_sent", report.weight_bytes_sent},
                    {"emulated_link", link ? Json(*link) : Json()},
                    {"emulated_nodes", report.emulation.has_own_clocks},
                    {"nodes", nodes},
                    {"tests", tests}};
  return json_line(result) + "\n";
}

}  // namespace bramble
