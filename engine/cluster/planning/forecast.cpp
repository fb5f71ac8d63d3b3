#include "engine/cluster/planning/forecast.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "engine/kernels/repack.h"
#include "engine/model/blocks/list.h"

namespace bramble {
namespace {

constexpr double prompt_tokens = 512;
constexpr double mean_prompt_position = prompt_tokens / 2;
// Per exchange: a call to send and one to receive for each peer, and the slowest rank's lag.
constexpr double socket_call_seconds = 5e-6;
constexpr double straggle_seconds = 15e-6;
// A stage's threads have gone to sleep by the time that its turn comes.
constexpr double wake_seconds = 100e-6;
// Estimates: a layer is about 15 commands that each wait for the last, and the CPU wakes after a submission.
constexpr double gpu_layer_seconds = 60e-6;
constexpr double gpu_submission_seconds = 100e-6;
// Plans suit a mix of both phases: this many tokens of prompt for each one of reply.
constexpr double prompt_tokens_per_reply_token = 4;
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

std::array<Work, phases> work_of(const ModelConfig& config, const Slice& slice, bool on_gpu = false) {
  std::array<Work, phases> work{};
  std::optional<Exchange> latest;
  const size_t prefill_layers = layers_up_to_last_state(config.spec);
  for (const TensorSpec& tensor : distinct_tensors_of(config.spec)) {
    const bool is_elsewhere = tensor.holders == Holders::stage_of_layer && !slice.has_layer(tensor.id.layer);
    if (!tensor.is_held_matrix() || is_elsewhere || tensor.id.layer >= config.spec.main_layers()) continue;
    if (slice.is_on_gpu(config.spec, tensor) != on_gpu) continue;
    const WeightType type = config.held_type_of(tensor);
    const size_t weights = slice.rows_of(tensor).size() * tensor.shape.columns;
    const auto bytes =
        static_cast<double>(slice.rows_of(tensor).size() * strip_bytes(type, tensor.shape.columns)) /
        strip_rows;
    const auto phase = static_cast<size_t>(tensor.input);
    const double used = std::max(tensor.experts_used, 1U);
    work[phase].held_bytes += std::max(tensor.experts, 1U) * bytes;
    work[phase].bytes += used * bytes;
    if (tensor.id.layer < prefill_layers) work[phase].products += used * static_cast<double>(weights);
    // The phase before sends a layer's input, in the form that its first reader takes.
    if (tensor.id.expert > 0 || tensor.has_own_input || std::exchange(latest, tensor.input) == tensor.input ||
        phase == head_phase) {
      continue;
    }
    work[(phase + head_phase - 1) % head_phase].output_bytes += bytes_sent(config, slice, tensor, type);
  }
  for (size_t layer = 0; layer < config.spec.main_layers(); ++layer) {
    if (!slice.has_layer(layer) || slice.has_mixer_on_gpu(config.spec, layer) != on_gpu) continue;
    const BlockCost cost = cost_of(config.spec.layers[layer].mixer, slice, config.batch_size);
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

// For each token, beside what the rank's CPU does.
OwnTime time_on_gpu(const ModelConfig& config, const Slice& slice, const NodeSpeed& speed, size_t batch) {
  double waits = gpu_submission_seconds;
  for (size_t layer = slice.gpu_layers().begin; layer < slice.gpu_layers().end; ++layer) {
    waits += gpu_layer_seconds + (slice.has_mixer_on_gpu(config.spec, layer) ? 0 : gpu_submission_seconds);
  }
  OwnTime time{waits / static_cast<double>(batch), waits};
  const std::array<Work, phases> work = work_of(config, slice, true);
  for (size_t phase = 0; phase < phases; ++phase) {
    if (phase != head_phase) time.prefill += work[phase].prefill_seconds(speed.of_gpu(), batch);
    time.decode += work[phase].decode_seconds(speed.of_gpu());
  }
  return time;
}

// For each token. Adds what each rank computes to `ranks`.
OwnTime time_of_stage(const ModelConfig& config, std::span<const NodeFacts> nodes, const Partition& partition,
                      const Stage& stage, std::vector<OwnTime>& ranks) {
  std::vector<std::array<Work, phases>> work(nodes.size());
  for (const size_t rank : stage.ranks) work[rank] = work_of(config, partition.slices[rank]);
  const auto layers = static_cast<double>(stage.layers.within({0, config.spec.main_layers()}).size());
  const auto peers = static_cast<double>(stage.ranks.size() - 1);
  const size_t batch = prefill_step_tokens(config, partition);
  OwnTime time;
  if (const size_t rank = stage.ranks[0]; partition.slices[rank].uses_gpu()) {
    time = ranks[rank] = time_on_gpu(config, partition.slices[rank], nodes[rank].speed, batch);
  }
  for (size_t phase = 0; phase < (&stage == &partition.stages.back() ? phases : head_phase); ++phase) {
    double all_bytes = 0;
    for (const auto& parts : work) all_bytes += parts[phase].output_bytes;
    const double exchanges = peers == 0 ? 0 : phase == head_phase ? 3 : layers;
    OwnTime slowest;
    for (const size_t rank : stage.ranks) {
      const Work& own = work[rank][phase];
      const NodeFacts& node = nodes[rank];
      const double wire =
          node.link.seconds_to_send(std::max(own.output_bytes * peers, all_bytes - own.output_bytes));
      // All parts of the output but the last travel while the next is computed.
      const auto after = [&](double compute, double parts) {
        return std::max(wire / parts, wire - compute * (1 - 1 / parts));
      };
      if (phase != head_phase) {
        const double prompt = own.prefill_seconds(node.speed, batch);
        const double delays = exchanges * node.link.delay_seconds / static_cast<double>(batch);
        // A mixer has nothing to send until its projections are done.
        const bool is_mixer = phase == static_cast<size_t>(Exchange::mixer_input);
        const double overlap = is_mixer ? own.attention_products / node.speed.attention : prompt;
        slowest.prefill = std::max(slowest.prefill, prompt + after(overlap, 8) + delays);
        ranks[rank].prefill += prompt;
      }
      const double reply = own.decode_seconds(node.speed);
      const double parts = std::clamp(std::floor(own.output_bytes / layers / 2048), 1.0, 8.0);
      const double wait = node.link.delay_seconds + after(reply, parts) / layers;
      const double cost = wait - hidden_seconds(wait, node.speed) + straggle_seconds +
                          (parts + 1) * peers * socket_call_seconds;
      slowest.decode = std::max(slowest.decode, reply + exchanges * cost);
      ranks[rank].decode += reply;
    }
    time = {time.prefill + slowest.prefill, time.decode + slowest.decode};
  }
  return time;
}

// A token's residual on its way between two groups.
struct Hop {
  Hop(const ModelSpec& spec, std::span<const NodeFacts> nodes, std::span<const size_t> from,
      std::span<const size_t> to) {
    for (const std::span<const size_t> group : {from, to}) {
      const double bytes =
          static_cast<double>(spec.width * sizeof(float)) / static_cast<double>(group.size());
      for (const size_t rank : group) {
        delay = std::max(delay, nodes[rank].link.delay_seconds + wake_seconds);
        wire = std::max(wire, nodes[rank].link.seconds_to_send(bytes));
      }
    }
  }

  double delay = 0;
  double wire = 0;
};

}  // namespace

// On one thread of a Zen 4, 48 tokens run within 2% of the speed of 96.
size_t prefill_step_tokens(const ModelConfig& config, const Partition& partition) {
  return partition.stages.size() > 1 ? divide_up(config.batch_size, 2) : config.batch_size;
}

// A token passes the stages in turn. So does a prompt's first batch, and the others follow at the pace of the
// slowest stage or link.
Forecast forecast(const ModelConfig& config, std::span<const NodeFacts> nodes, const Plan& plan) {
  const Partition partition(config.spec, plan);
  std::vector<OwnTime> ranks(nodes.size());
  OwnTime passage;
  double delays = 0;
  double slowest = 0;
  constexpr std::array<size_t, 1> root{0};
  std::span<const size_t> before = root;
  for (const Stage& stage : partition.stages) {
    const OwnTime time = time_of_stage(config, nodes, partition, stage, ranks);
    passage = {passage.prefill + time.prefill, passage.decode + time.decode};
    slowest = std::max(slowest, time.prefill);
    if (stage.layers.begin > 0 || stage.ranks[0] != 0) {
      const Hop hop(config.spec, nodes, before, stage.ranks);
      passage = {passage.prefill + hop.wire, passage.decode + hop.wire};
      delays += hop.delay;
      slowest = std::max(slowest, hop.wire);
    }
    before = stage.ranks;
  }
  if (before[0] != 0) delays += Hop(config.spec, nodes, before, root).delay;
  const double first = std::min(prompt_tokens, static_cast<double>(prefill_step_tokens(config, partition)));
  return {prompt_tokens / (delays + first * passage.prefill + (prompt_tokens - first) * slowest),
          1 / (delays + passage.decode), std::move(ranks)};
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

double gain_of_gpu(const NodeSpeed& speed, WeightType type) {
  constexpr size_t columns = 256;
  const Work strip{.bytes = static_cast<double>(strip_bytes(type, columns)),
                   .products = strip_rows * columns};
  const auto seconds_at = [&](const NodeSpeed& rates) {
    return strip.decode_seconds(rates) + prompt_tokens_per_reply_token * strip.products / rates.prefill;
  };
  return seconds_at(speed) / seconds_at(speed.of_gpu());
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
