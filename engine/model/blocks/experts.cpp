#include "engine/model/blocks/experts.h"

#include <algorithm>
#include <numeric>

#include "engine/model/blocks/list.h"

namespace bramble {
namespace {

void add_weighted(float weight, const float* part, float* sums) {
  for (size_t row = 0; row < strip_rows; ++row) sums[row] += weight * part[row];
}

}  // namespace

Experts::Experts(const ExpertsSpec& spec, const BlockParts& parts, float router_scale)
    : Block({.columns = spec.width,
             .readers = parts.readers(Exchange::feed_forward_inner),
             .rows_per_token = spec.used,
             .side_columns = spec.shared_width,
             .side_readers =
                 spec.shared_width > 0 ? readers_of({parts.matrix(Role::shared_down)}) : Readers()}),
      spec_(spec),
      node_(parts.node),
      router_(spec, parts, router_scale),
      sorted_rows_(node_.config.batch_size * spec.used),
      sorted_tokens_(sorted_rows_.size()) {
  for (uint32_t expert = 0; expert < spec.count; ++expert) experts_.emplace_back(parts, spec.gating, expert);
  if (spec.shared_width > 0) shared_.emplace(parts, spec.gating);
  groups_.reserve(spec.count);
}

void Experts::group_by_expert(size_t rows) {
  const std::span sorted = std::span(sorted_rows_).first(rows);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, {},
                    [&](uint32_t row) { return uint64_t{router_.choice(row).expert} << 32 | row; });
  groups_.clear();
  for (size_t first = 0, end = 0; first < rows; first = end) {
    const uint32_t expert = router_.choice(sorted[first]).expert;
    for (; end < rows && router_.choice(sorted[end]).expert == expert; ++end) {
      sorted_tokens_[end] = static_cast<uint32_t>(sorted[end] / spec_.used);
    }
    groups_.push_back(
        {&experts_[expert], {&sorted_tokens_[first], end - first}, sorted.subspan(first, end - first)});
  }
}

// The residual changes little in one block, so the router mostly chooses as it will with the true input. For
// Granite 3.1's mixture on two ranks, four in five guesses are right.
void Experts::list_likely_matrices(const Activation& input, ReadAhead& upcoming) {
  if (input.rows() > 1) return;
  router_.run(input);
  upcoming.clear();
  const auto add = [&](const MlpWeights& expert) {
    upcoming.add_expert(expert.gate.memory());
    upcoming.add_expert(expert.up.memory());
  };
  if (shared_) add(*shared_);
  for (size_t i = 0; i < spec_.used; ++i) add(experts_[router_.choice(i).expert]);
}

void Experts::expand(const Batch& /*batch*/, const Activation& input, Activation& inner) {
  if (shared_) shared_->expand(node_, {0, shared_->gate.strips()}, input, inner.side());
  route_and_expand(input, input, inner);
}

void Experts::route_and_expand(const Activation& router_input, const Activation& input, Activation& inner) {
  router_.run(router_input);
  group_by_expert(inner.rows());
  const Matrix& gate = experts_[0].gate;
  inner.fill(gate.strips(), [&](Range strips) {
    node_.pool.for_each(groups_.size() * strips.size(), [&](size_t item) {
      const Group& group = groups_[item / strips.size()];
      group.expert->expand(node_.kernels, strips.begin + item % strips.size(), input, group.tokens, inner,
                           group.inner_rows);
    });
    return gate.rows.begin + strips.end * strip_rows;
  });
  node_.profile.lap(Activity::gate_up);
}

// A token's output is its experts' weighted outputs, added in id order, and then the shared one's.
void Experts::contract(const Activation& inner, size_t strip, StripOutput& out) const {
  for (size_t token = 0; token < inner.rows() / spec_.used; ++token) std::ranges::fill(out.rows[token], 0.0F);
  StripOutput part;
  for (const Group& group : groups_) {
    inner.multiply(group.expert->down, strip, group.inner_rows, part);
    add_bias(group.expert->down_bias, group.expert->down, strip, group.tokens.size(), part);
    for (size_t i = 0; i < group.tokens.size(); ++i) {
      add_weighted(router_.choice(group.inner_rows[i]).weight, part.rows[i], out.rows[group.tokens[i]]);
    }
  }
  if (!shared_) return;
  inner.side().multiply(shared_->down, strip, part);
  for (size_t token = 0; token < inner.side().rows(); ++token) {
    add_weighted(router_.shared_weight(token), part.rows[token], out.rows[token]);
  }
}

std::unique_ptr<Block> make_block(const ExpertsSpec& spec, const BlockParts& parts) {
  return std::make_unique<Experts>(spec, parts);
}

BlockCost cost_of(const ExpertsSpec& spec, const Slice& slice, size_t /*batch_size*/) {
  return {.inner_columns = spec.used * spec.width + spec.shared_width,
          .own_inner_columns = spec.used * slice.of(spec.width, strip_rows).size() +
                               slice.of(spec.shared_width, strip_rows).size(),
          .scratch_columns = round_up(spec.count, strip_rows) + strip_rows};
}

}  // namespace bramble
