#include "engine/cluster/planning/forecast.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "engine/kernels/repack.h"
#include "engine/model/blocks/list.h"
#include "engine/model/cost.h"

namespace bramble {
namespace {

constexpr double mean_prompt_position = 256;
// Per exchange: a call to send and one to receive for each peer, and the slowest rank's lag.
constexpr double socket_call_seconds = 5e-6;
constexpr double straggle_seconds = 15e-6;
// Shares suit a mix of both phases: this many tokens of prompt for each one of reply.
constexpr double prompt_tokens_per_reply_token = 2;
// Too much work costs more time on a slow node than on a fast one, so the error is kept on the safe side.
constexpr double slow_node_margin = 0.9;

// A phase is the work that follows an Exchange. Ranks meet after each, so each takes as long as its slowest
// rank.
constexpr auto head_phase = static_cast<size_t>(Exchange::head_input);
constexpr size_t phases = head_phase + 1;

// Of one rank, in one phase of all layers, for one token.
struct Work {
  double bytes = 0;
  double held_bytes = 0;  // with the experts that this token does not use
  double products = 0;
  double attention_products = 0;
  double output_bytes = 0;  // to each peer

  double decode_seconds(const NodeSpeed& speed) const { return bytes / speed.decode; }
  double prefill_seconds(const NodeSpeed& speed, size_t batch_size) const {
    return std::max(products / speed.prefill, held_bytes / static_cast<double>(batch_size) / speed.decode) +
           attention_products / speed.attention;
  }
};

// This rank's part of what an exchange in a layer gathers, for a first reader of this type.
double bytes_sent(const ModelConfig& config, const Slice& slice, const TensorSpec& reader, WeightType type) {
  const ModelSpec& spec = config.spec;
  const LayerSpec& layer = spec.layers[reader.id.layer];
  const double each = is_quantized(type) ? 1.2 : 4;
  const auto inner = [&](const auto& block) {
    return each * static_cast<double>(cost_of(block, slice, config.batch_size).own_inner_columns);
  };
  if (reader.input == Exchange::mixer_inner) return inner(layer.mixer);
  if (reader.input == Exchange::feed_forward_inner) return inner(layer.feed_forward);
  const auto columns = static_cast<double>(slice.of(spec.width, strip_rows).size());
  if (!spec.post_norms) return each * columns;
  const bool has_branches =
      reader.input == Exchange::mixer_input && std::holds_alternative<BranchesSpec>(layer.feed_forward);
  return 4 * columns * (has_branches ? 2 : 1);
}

std::array<Work, phases> work_of(const ModelConfig& config, const Slice& slice) {
  std::array<Work, phases> work{};
  std::optional<Exchange> latest;
  const size_t prefill_layers = layers_up_to_last_state(config.spec);
  for (const TensorSpec& tensor : tensors_of(config.spec)) {
    if (!tensor.is_held_matrix()) continue;
    const WeightType type = config.type_of(tensor.id);
    const size_t weights = slice.rows_of(tensor).size() * tensor.shape.columns;
    const auto bytes =
        static_cast<double>(slice.rows_of(tensor).size() * strip_bytes(type, tensor.shape.columns)) /
        strip_rows;
    const auto phase = static_cast<size_t>(tensor.input);
    work[phase].held_bytes += bytes;
    if (tensor.counts_per_token()) {
      work[phase].bytes += bytes;
      if (tensor.id.layer < prefill_layers) work[phase].products += static_cast<double>(weights);
    }
    // The phase before sends a layer's input, in the form that its first reader takes.
    if (tensor.id.expert > 0 || tensor.has_own_input || std::exchange(latest, tensor.input) == tensor.input ||
        phase == head_phase) {
      continue;
    }
    work[(phase + head_phase - 1) % head_phase].output_bytes += bytes_sent(config, slice, tensor, type);
  }
  for (const LayerSpec& layer : config.spec.layers) {
    const BlockCost cost = cost_of(layer.mixer, slice, config.batch_size);
    work[static_cast<size_t>(Exchange::mixer_input)].attention_products +=
        static_cast<double>(cost.products_per_position) * mean_prompt_position +
        static_cast<double>(cost.state_products);
  }
  return work;
}

// What reading ahead wins back of a wait: the weights that it brings are then read at the cache's speed.
double hidden_seconds(double wait, const NodeSpeed& speed) {
  return std::min(wait, speed.cache_bytes / 2 / speed.decode) *
         std::max(0.0, 1 - speed.decode / speed.cached_decode);
}

}  // namespace

Forecast forecast(const ModelConfig& config, std::span<const NodeFacts> nodes, const Shares& shares) {
  std::vector<std::array<Work, phases>> work;
  for (const Slice& slice : make_plan(shares)) work.push_back(work_of(config, slice));
  const auto layers = static_cast<double>(config.spec.layers.size());
  const auto peers = static_cast<double>(nodes.size() - 1);
  double prefill_seconds = 0;
  double decode_seconds = 0;
  for (size_t phase = 0; phase < phases; ++phase) {
    double all_bytes = 0;
    for (const auto& parts : work) all_bytes += parts[phase].output_bytes;
    const double exchanges = nodes.size() == 1 ? 0 : phase == head_phase ? 3 : layers;
    double prefill = 0;
    double decode = 0;
    for (size_t rank = 0; rank < nodes.size(); ++rank) {
      const Work& own = work[rank][phase];
      const NodeFacts& node = nodes[rank];
      const double wire =
          node.link.seconds_to_send(std::max(own.output_bytes * peers, all_bytes - own.output_bytes));
      // All parts of the output but the last travel while the next is computed.
      const auto after = [&](double compute, double parts) {
        return std::max(wire / parts, wire - compute * (1 - 1 / parts));
      };
      const double prompt = own.prefill_seconds(node.speed, config.batch_size);
      if (phase != head_phase) prefill = std::max(prefill, prompt + after(prompt, 8));
      const double reply = own.decode_seconds(node.speed);
      const double parts = std::clamp(std::floor(own.output_bytes / layers / 2048), 1.0, 8.0);
      const double wait = node.link.delay_seconds + after(reply, parts) / layers;
      const double cost = wait - hidden_seconds(wait, node.speed) + straggle_seconds +
                          (parts + 1) * peers * socket_call_seconds;
      decode = std::max(decode, reply + exchanges * cost);
    }
    prefill_seconds += prefill;
    decode_seconds += decode;
  }
  return {1 / prefill_seconds, 1 / decode_seconds};
}

double Forecast::seconds_per_reply_token() const {
  return 1 / decode + prompt_tokens_per_reply_token / prefill;
}

std::vector<double> rates_alone(const ModelConfig& config, std::span<const NodeFacts> nodes) {
  const std::array<Work, phases> whole = work_of(config, Slice());
  std::vector<double> speeds;
  for (const NodeFacts& node : nodes) {
    double seconds = 0;
    for (size_t phase = 0; phase < phases; ++phase) {
      const Work& work = whole[phase];
      const double wire =
          node.link.seconds_to_send(work.output_bytes * static_cast<double>(nodes.size() - 1));
      seconds += std::max(wire, work.decode_seconds(node.speed));
      if (phase == head_phase) continue;
      seconds +=
          prompt_tokens_per_reply_token * std::max(wire, work.prefill_seconds(node.speed, config.batch_size));
    }
    speeds.push_back(1 / seconds);
  }
  return speeds;
}

Shares shares_by_speed(const ModelConfig& config, std::span<const NodeFacts> nodes) {
  const std::vector<double> speeds = rates_alone(config, nodes);
  std::vector<size_t> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t rank) { return speeds[rank]; });
  Shares shares(nodes.size());
  double level = speeds[order[0]];
  for (const size_t rank : order) {
    if (speeds[rank] < level * (1 - speed_tolerance)) level = speeds[rank];
    const double part = level == speeds[order[0]] ? 1 : slow_node_margin * level / speeds[order[0]];
    shares[rank] = std::max(1U, static_cast<uint32_t>(std::lround(full_share * part)));
  }
  return shares;
}

}  // namespace bramble
