#include "engine/model/residual.h"

#include <algorithm>

namespace bramble {

Residual::Residual(const Node& node)
    : normed(node, Activation::Norm::rms),
      node_(node),
      columns_(node.slice().of(node.spec().width, strip_rows)),
      values_(node.config.batch_size * columns_.size()),
      embedding_slices_(node.mesh.rank() == 0 ? node.config.batch_size * (node.spec().width - columns_.size())
                                              : 0),
      parts_(node.plan.size()) {
  normed.reserve({node.spec().width});
}

// change(strip, its values of the first token) is followed by that strip of `normed`.
template <class Change>
void Residual::change_and_norm(const ResidualNorm& norm, const Change& change) {
  normed.begin(norm.form, tokens_);
  const auto finish_strip = [&](size_t strip) {
    const size_t column = columns_.begin + strip * strip_rows;
    const float* weights = &norm.weights[column];
    float* values = &values_[strip * strip_rows];
    change(strip, values);
    for (size_t token = 0; token < tokens_; ++token) {
      const float* row = values + token * columns_.size();
      float weighted[strip_rows];
      for (size_t i = 0; i < strip_rows; ++i) weighted[i] = row[i] * weights[i];
      normed.write(token, column, weighted, node_.kernels.sum_of_squares(row));
    }
  };
  normed.fill(columns_.size() / strip_rows, [&](Range strips) {
    node_.pool.for_each(strips.size(), [&](size_t i) { finish_strip(strips.begin + i); });
    return columns_.begin + strips.end * strip_rows;
  });
}

void Residual::start(size_t tokens, std::span<const float> embeddings, const ResidualNorm& norm) {
  tokens_ = tokens;
  scatter(embeddings);
  const float scale = node_.spec().embedding_scale;
  change_and_norm(norm, [&](size_t /*strip*/, float* values) {
    for (size_t token = 0; token < tokens_; ++token) {
      float* row = values + token * columns_.size();
      for (size_t i = 0; i < strip_rows; ++i) row[i] *= scale;
    }
  });
}

void Residual::add_and_norm(const Block& block, const Activation& inner, float scale,
                            const ResidualNorm& norm) {
  change_and_norm(norm, [&](size_t strip, float* values) {
    StripOutput out;
    block.contract(inner, strip, out);
    for (size_t token = 0; token < tokens_; ++token) {
      float* row = values + token * columns_.size();
      for (size_t i = 0; i < strip_rows; ++i) row[i] += scale * out.rows[token][i];
    }
  });
}

void Residual::scatter(std::span<const float> embeddings) {
  const size_t width = node_.spec().width;
  const size_t own_rank = node_.mesh.rank();
  parts_[own_rank] = std::as_writable_bytes(std::span(values_).first(tokens_ * columns_.size()));
  float* unused = embedding_slices_.data();
  for (size_t rank = 0; own_rank == 0 && rank < parts_.size(); ++rank) {
    const Range columns = node_.plan[rank].of(width, strip_rows);
    const std::span slice(rank == 0 ? values_.data() : unused, tokens_ * columns.size());
    if (rank > 0) unused += slice.size();
    for (size_t token = 0; token < tokens_; ++token) {
      std::ranges::copy(embeddings.subspan(token * width + columns.begin, columns.size()),
                        slice.data() + token * columns.size());
    }
    parts_[rank] = std::as_writable_bytes(slice);
  }
  node_.mesh.scatter(parts_);
}

void Residual::keep_last_tokens(size_t count) {
  float* values = values_.data();
  if (count < tokens_) {
    std::copy(values + (tokens_ - count) * columns_.size(), values + tokens_ * columns_.size(), values);
  }
  tokens_ = count;
}

}  // namespace bramble
