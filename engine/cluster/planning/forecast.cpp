#include "engine/cluster/planning/forecast.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "engine/model/feed_forward.h"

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

// Ranks meet after each phase, so each takes as long as its slowest rank.
enum Phase : size_t { attention, attention_output, gate_up, down, logits, phases };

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

Phase phase_of(Role role) {
  switch (role) {
    case Role::attention_output:
      return attention_output;
    case Role::router:
    case Role::gate:
    case Role::up:
      return gate_up;
    case Role::down:
      return down;
    case Role::output:
      return logits;
    default:
      return attention;
  }
}

std::array<Work, phases> work_of(const ModelConfig& config, const Share& share) {
  const Hyperparameters& hyper = config.hyper;
  const size_t used = FeedForward::experts_per_token(hyper);
  std::array<Work, phases> work{};
  for (const TensorId id : tensor_ids(hyper)) {
    if (is_vector(id.role)) continue;
    const size_t weights = rows_of(hyper, share, id.role).size() * shape_of(hyper, id.role).columns;
    const auto bytes = static_cast<double>(file_bytes(config.type_of(id), weights));
    Work& part = work[phase_of(id.role)];
    part.held_bytes += bytes;
    if (id.expert >= used) continue;
    part.bytes += bytes;
    part.products += static_cast<double>(weights);
  }
  const auto sent = [&](size_t values, Role reader) {
    return static_cast<double>(hyper.layers * values) * (is_quantized(config.type_of({reader})) ? 1.2 : 4);
  };
  const size_t own_heads = share.heads.size() * hyper.head_size;
  work[attention].attention_products =
      static_cast<double>(hyper.layers * 2 * own_heads) * mean_prompt_position;
  work[attention].output_bytes = sent(own_heads, Role::attention_output);
  work[attention_output].output_bytes =
      sent(share.residual.size(), hyper.experts > 0 ? Role::router : Role::gate);
  work[gate_up].output_bytes = sent(used * share.hidden.size(), Role::down);
  work[down].output_bytes = sent(share.residual.size(), Role::query);
  return work;
}

// What reading ahead wins back of a wait: the weights that it brings are then read at the cache's speed.
double hidden_seconds(double wait, const NodeSpeed& speed) {
  return std::min(wait, speed.cache_bytes / 2 / speed.decode) *
         std::max(0.0, 1 - speed.decode / speed.cached_decode);
}

}  // namespace

Forecast forecast(const ModelConfig& config, std::span<const NodeFacts> nodes, const Portions& portions) {
  std::vector<std::array<Work, phases>> work;
  for (const Share& share : make_plan(config.hyper, portions)) work.push_back(work_of(config, share));
  const auto layers = static_cast<double>(config.hyper.layers);
  const auto peers = static_cast<double>(nodes.size() - 1);
  double prefill_seconds = 0;
  double decode_seconds = 0;
  for (size_t phase = 0; phase < phases; ++phase) {
    double all_bytes = 0;
    for (const auto& parts : work) all_bytes += parts[phase].output_bytes;
    const double exchanges = nodes.size() == 1 ? 0 : phase == logits ? 3 : layers;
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
      if (phase != logits) prefill = std::max(prefill, prompt + after(prompt, 8));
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

Portions portions_by_speed(const ModelConfig& config, std::span<const NodeFacts> nodes) {
  const std::array<Work, phases> whole = work_of(config, make_plan(config.hyper, {1})[0]);
  std::vector<double> speeds;
  for (const NodeFacts& node : nodes) {
    double seconds = 0;
    for (size_t phase = 0; phase < phases; ++phase) {
      const Work& work = whole[phase];
      const double wire =
          node.link.seconds_to_send(work.output_bytes * static_cast<double>(nodes.size() - 1));
      seconds += std::max(wire, work.decode_seconds(node.speed));
      if (phase == logits) continue;
      seconds +=
          prompt_tokens_per_reply_token * std::max(wire, work.prefill_seconds(node.speed, config.batch_size));
    }
    speeds.push_back(1 / seconds);
  }

  std::vector<size_t> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t rank) { return speeds[rank]; });
  Portions portions(nodes.size());
  double level = speeds[order[0]];
  for (const size_t rank : order) {
    if (speeds[rank] < level * (1 - speed_tolerance)) level = speeds[rank];
    const double part = level == speeds[order[0]] ? 1 : slow_node_margin * level / speeds[order[0]];
    portions[rank] = std::max(1U, static_cast<uint32_t>(std::lround(full_portion * part)));
  }
  return portions;
}

}  // namespace bramble
