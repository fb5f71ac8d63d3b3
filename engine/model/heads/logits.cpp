#include "engine/model/heads/logits.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace bramble {

Logits::Logits(const Node& node, const Weights& weights)
    : node_(node),
      readers_(weights.readers(0, Exchange::head_input)),
      output_(weights.matrix({Role::output})),
      tokens_(node.mesh.size()),
      values_(node.config.batch_size * node.spec().vocab_size * sizeof(float)),
      parts_(node.mesh.size()),
      nominees_(node.mesh.size() * max_best_logits) {
  selected_.reserve(2 * max_best_logits);
}

std::span<float> Logits::slice(size_t row, size_t rank) const {
  const Range ids = tokens_[rank];
  return {values_.data<float>() + row * node_.spec().vocab_size + ids.begin, ids.size()};
}

void Logits::limit_vocabulary(const Step& step) {
  const size_t all = node_.spec().vocab_size;
  for (const size_t rank : node_.partition.stages.back().ranks) {
    tokens_[rank] = node_.partition.slices[rank]
                        .of(all, strip_rows)
                        .within({0, step.vocabulary > 0 ? step.vocabulary : all});
  }
}

void Logits::compute(const Activation& input, const Step& step) {
  limit_vocabulary(step);
  const std::span<const uint32_t> rows = input.all_rows().last(step.output_rows);
  const float divisor = node_.spec().logit_divisor;
  const float cap = node_.spec().logit_cap;
  node_.pool.for_each(divide_up(tokens_[node_.mesh.rank()].size(), strip_rows), [&](size_t strip) {
    StripOutput out;
    input.multiply(output_, strip, rows, out);
    for (size_t row = 0; row < rows.size(); ++row) {
      if (divisor != 1) {
        for (float& logit : out.rows[row]) logit /= divisor;
      }
      if (cap > 0) node_.kernels.soft_cap(out.rows[row], strip_rows, cap);
      const std::span<float> rest = slice(row, node_.mesh.rank()).subspan(strip * strip_rows);
      std::copy_n(out.rows[row], std::min(strip_rows, rest.size()), rest.begin());
    }
  });
  node_.profile.lap(Activity::logits);
}

void Logits::compute_on(GpuLayers& gpu, TensorId norm, const Step& step) {
  limit_vocabulary(step);
  gpu.compute_logits(norm, step.output_rows, tokens_[node_.mesh.rank()].size(), values_.data<float>());
}

std::span<const float> Logits::gather(const Step& step) {
  limit_vocabulary(step);
  const size_t rows = step.output_rows;
  const size_t best = step.best_logits;
  for (size_t row = 0; row < rows; ++row) best > 0 ? gather_best(row, best) : gather_all(row);
  node_.profile.lap(Activity::exchange);
  return {values_.data<float>(), node_.mesh.rank() == 0 ? rows * node_.spec().vocab_size : 0};
}

void Logits::gather_all(size_t row) {
  for (size_t rank = 0; rank < parts_.size(); ++rank) parts_[rank] = std::as_writable_bytes(slice(row, rank));
  node_.mesh.gather(parts_);
}

// Any of the best overall is among the best of its own rank.
void Logits::gather_best(size_t row, size_t best) {
  const auto nominees_of = [&](size_t rank) {
    return std::span(&nominees_[rank * max_best_logits], std::min(best, slice(row, rank).size()));
  };
  for (size_t rank = 0; rank < parts_.size(); ++rank) {
    parts_[rank] = std::as_writable_bytes(nominees_of(rank));
  }
  if (node_.mesh.rank() > 0) {
    nominate(row, nominees_of(node_.mesh.rank()));
    return node_.mesh.gather(parts_);
  }
  for (size_t rank = 1; rank < parts_.size(); ++rank) {
    std::ranges::fill(slice(row, rank), std::numeric_limits<float>::lowest());
  }
  node_.mesh.gather(parts_);
  for (size_t rank = 1; rank < parts_.size(); ++rank) {
    const std::span<float> logits = slice(row, rank);
    for (const auto [score, index] : nominees_of(rank)) {
      if (static_cast<size_t>(index) >= logits.size()) {
        net::concerning(rank, [] { throw net::LinkError("a worker sent a logit that is not its own"); });
      }
      logits[index] = score;
    }
  }
}

// Tokens count from this rank's first.
void Logits::nominate(size_t row, std::span<Candidate> nominees) {
  if (nominees.empty()) return;
  const std::span<const float> logits = slice(row, node_.mesh.rank());
  const auto broken = std::ranges::find_if_not(logits, [](float logit) { return std::isfinite(logit); });
  if (broken != logits.end()) {
    std::ranges::fill(nominees, Candidate{*broken, static_cast<Token>(broken - logits.begin())});
    return;
  }
  select_best(logits, nominees.size(), selected_);
  std::ranges::copy(selected_, nominees.begin());
}

}  // namespace bramble
