#include "engine/model/plan.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace bramble {
namespace {

// The layers before which a stage may start, and the end. Layers that share keys and values stay together.
std::vector<size_t> possible_cuts(const ModelSpec& spec) {
  std::vector<size_t> cuts{layers_up_to_last_state(spec)};
  size_t first_lender = SIZE_MAX;
  for (size_t layer = spec.main_layers(); layer-- > 0;) {
    const auto* attention = std::get_if<AttentionSpec>(&spec.layers[layer].mixer);
    if (attention != nullptr && attention->borrows_kv) {
      first_lender = std::min(first_lender, attention->kv_layer);
    }
    if (layer <= first_lender) cuts.push_back(layer);
  }
  std::ranges::reverse(cuts);
  return cuts;
}

// Only the layers that a prompt passes through count, since only prefill gains by stages of equal length.
std::vector<Stage> divide_layers(const ModelSpec& spec, const Plan& plan) {
  std::map<uint32_t, std::vector<size_t>> groups;
  for (size_t rank = 0; rank < plan.shares.size(); ++rank) {
    if (plan.shares[rank] > 0) groups[plan.stages.empty() ? 0 : plan.stages[rank]].push_back(rank);
  }
  const size_t whole = std::accumulate(plan.shares.begin(), plan.shares.end(), size_t{0});
  const std::vector<size_t> cuts = possible_cuts(spec);
  std::vector<Stage> stages;
  size_t so_far = 0;
  for (const auto& [number, ranks] : groups) {
    for (const size_t rank : ranks) so_far += plan.shares[rank];
    const auto distance = [&, ideal = so_far * cuts.back()](size_t cut) {
      return std::max(cut * whole, ideal) - std::min(cut * whole, ideal);
    };
    const Range layers{stages.empty() ? 0 : stages.back().layers.end, std::ranges::min(cuts, {}, distance)};
    if (layers.size() > 0) stages.push_back({layers, ranks});
  }
  stages.back().layers.end = spec.layers.size();
  return stages;
}

}  // namespace

Range Slice::of(size_t total, size_t unit) const {
  const auto edge = [&](size_t point) {
    return std::min(total, (divide_up(total, unit) * point + whole_ / 2) / whole_ * unit);
  };
  return {edge(part_.begin), edge(part_.end)};
}

Range Slice::serving(size_t count, size_t serves) const {
  const Range served = of(count * serves, 1);
  return served.size() > 0 ? Range{served.begin / serves, divide_up(served.end, serves)} : Range{};
}

Range Slice::rows_of(const TensorSpec& tensor) const {
  const auto [kind, unit, serves] = tensor.split;
  const size_t rows = tensor.shape.rows;
  const bool is_held = tensor.holders == Holders::last_stage   ? is_last_
                       : tensor.holders == Holders::all_stages ? layers_.size() > 0
                                                               : has_layer(tensor.id.layer);
  if (!is_held || kind == Split::Kind::in_file) return {};
  if (kind == Split::Kind::whole) return {0, rows};
  if (kind == Split::Kind::by_layers) {
    const Range of_stage = layers_.times(unit).within({0, rows});
    return of(of_stage.size(), unit).plus(of_stage.begin);
  }
  return serves == 1 ? of(rows, unit) : serving(rows / unit, serves).times(unit);
}

bool Slice::has_mixer_on_gpu(const ModelSpec& spec, size_t layer) const {
  const auto* attention = std::get_if<AttentionSpec>(&spec.layers[layer].mixer);
  return attention != nullptr && gpu_layers_.contains(layer) &&
         (!attention->borrows_kv || gpu_layers_.contains(attention->kv_layer));
}

bool Slice::is_on_gpu(const ModelSpec& spec, const TensorSpec& tensor) const {
  if (!uses_gpu() || !tensor.is_held_matrix() || tensor.holders == Holders::all_stages) return false;
  if (tensor.holders == Holders::last_stage) return is_last_;
  const bool is_of_mixer = tensor.input == Exchange::mixer_input || tensor.input == Exchange::mixer_inner;
  return is_of_mixer ? has_mixer_on_gpu(spec, tensor.id.layer) : gpu_layers_.contains(tensor.id.layer);
}

Partition::Partition(const ModelSpec& spec, const Plan& plan)
    : stages(divide_layers(spec, plan)),
      slices(plan.shares.size(), Slice({}, 1, {}, false)),
      main_layers(spec.main_layers()) {
  for (const Stage& stage : stages) {
    size_t whole = 0;
    for (const size_t rank : stage.ranks) whole += plan.shares[rank];
    Range part;
    for (const size_t rank : stage.ranks) {
      part = {part.end, part.end + plan.shares[rank]};
      Range on_gpu = stage.layers.within({0, main_layers});
      const size_t wanted = stage.ranks.size() == 1 && !plan.gpu_layers.empty() ? plan.gpu_layers[rank] : 0;
      on_gpu.begin = on_gpu.end - std::min(wanted, on_gpu.size());
      slices[rank] = Slice(part, whole, stage.layers, &stage == &stages.back(), on_gpu);
    }
  }
}

std::optional<size_t> Partition::stage_of(size_t rank) const {
  for (size_t index = 0; index < stages.size(); ++index) {
    if (std::ranges::count(stages[index].ranks, rank) > 0) return index;
  }
  return std::nullopt;
}

std::span<const size_t> Partition::group_of(size_t rank) const {
  const std::optional<size_t> stage = stage_of(rank);
  return stage ? stages[*stage].ranks : std::span<const size_t>();
}

Range Partition::layers_of(size_t rank) const {
  const std::optional<size_t> stage = stage_of(rank);
  return stage ? stages[*stage].layers.within({0, main_layers}) : Range{};
}

double Partition::share_of(size_t rank) const {
  return slices[rank].part_of_stage() *
         (static_cast<double>(layers_of(rank).size()) / static_cast<double>(main_layers));
}

}  // namespace bramble
