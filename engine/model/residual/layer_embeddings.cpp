#include "engine/model/residual/layer_embeddings.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/model/norm.h"

namespace bramble {

LayerEmbeddings::LayerEmbeddings(const Node& node, const Weights& weights)
    : node_(node),
      weights_(weights),
      width_(node.spec().width),
      size_(node.spec().layer_embedding_width),
      layers_(node.slice().layers_of(node.spec())),
      input_(node, Activation::Norm::none),
      gated_(node, Activation::Norm::none),
      embeddings_(node, Activation::Norm::none),
      products_(node.config.batch_size *
                std::max(weights.matrix({Role::layer_embeddings_projection}).rows.size(), width_)) {
  input_.reserve({width_});
  gated_.reserve({size_});
  embeddings_.reserve({layers_.size() * size_});
}

void LayerEmbeddings::take_input(std::span<const float> residual, const Matrix& reader) {
  input_.begin({.columns = width_, .readers = readers_of({reader}), .is_local = true},
               residual.size() / width_);
  input_.write_rows([&](size_t token) { input_.write(token, 0, residual.subspan(token * width_, width_)); });
}

void LayerEmbeddings::multiply(const Activation& input, const Matrix& matrix) {
  node_.pool.for_each(matrix.strips(), [&](size_t strip) {
    StripOutput out;
    input.multiply(matrix, strip, out);
    for (size_t token = 0; token < input.rows(); ++token) {
      std::ranges::copy(out.rows[token], &products_[token * matrix.rows.size() + strip * strip_rows]);
    }
  });
}

// (RMSNorm(projection / sqrt(width)) + looked up * sqrt(size)) / sqrt(2)
void LayerEmbeddings::start(std::span<const float> residual, const EmbeddingRows& embeddings,
                            ReadAhead& upcoming) {
  const size_t tokens = residual.size() / width_;
  const Matrix& projection = weights_.matrix({Role::layer_embeddings_projection});
  const std::span<const float> norm = weights_.vector({Role::layer_embeddings_norm});
  const float projection_scale = 1 / std::sqrt(static_cast<float>(width_));
  const float table_scale = std::sqrt(static_cast<float>(size_));
  take_input(residual, projection);
  multiply(input_, projection);
  embeddings_.begin({layers_.size() * size_, size_, {projection.strip(projection.strips()), true}}, tokens);
  const size_t own_layers = projection.rows.size() / size_;
  node_.pool.for_each(tokens * own_layers, [&](size_t item) {
    const std::span values(&products_[item * size_], size_);
    const size_t token = item / own_layers;
    const size_t column = item % own_layers * size_;
    const float* looked_up = embeddings.layer_columns(token) + column;
    for (float& value : values) value *= projection_scale;
    apply_norm(node_, values, norm);
    for (size_t i = 0; i < size_; ++i) {
      values[i] = (values[i] + looked_up[i] * table_scale) * (1 / std::numbers::sqrt2_v<float>);
    }
    embeddings_.write(token, projection.rows.begin - layers_.begin * size_ + column, values);
  });
  node_.profile.lap(Activity::embedding);
  embeddings_.exchange(upcoming);
}

// residual += RMSNorm(output matrix * (GELU(gate matrix * residual) * embedding))
void LayerEmbeddings::add(uint32_t layer, std::span<float> residual) {
  const size_t tokens = residual.size() / width_;
  const Matrix& gate = weights_.matrix({Role::layer_embedding_gate, layer});
  const Matrix& output = weights_.matrix({Role::layer_embedding_output, layer});
  const std::span<const float> norm = weights_.vector({Role::layer_embedding_post_norm, layer});
  take_input(residual, gate);
  gated_.begin({.columns = size_, .readers = readers_of({output}), .is_local = true}, tokens);
  node_.pool.for_each(gate.strips(), [&](size_t strip) {
    StripOutput out;
    input_.multiply(gate, strip, out);
    for (size_t token = 0; token < tokens; ++token) {
      const float* embedding =
          embeddings_.values(embeddings_.rows() - tokens + token) + (layer - layers_.begin) * size_;
      node_.kernels.apply_gate(Gating::gelu, out.rows[token], embedding + strip * strip_rows, strip_rows);
      gated_.write(token, strip * strip_rows, out.rows[token]);
    }
  });
  // With one reader, a row is complete as it is written.
  multiply(gated_, output);
  node_.pool.for_each(tokens, [&](size_t token) {
    const std::span values(&products_[token * width_], width_);
    apply_norm(node_, values, norm);
    for (size_t i = 0; i < width_; ++i) residual[token * width_ + i] += values[i];
  });
}

}  // namespace bramble
