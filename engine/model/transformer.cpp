#include "engine/model/transformer.h"

#include <algorithm>
#include <stdexcept>

namespace bramble {

void validate(const Step& step, const ModelConfig& config) {
  if (step.tokens == 0 || step.tokens > config.batch_size || step.logit_rows > step.tokens ||
      step.best_logits > max_best_logits || step.position > config.context ||
      step.tokens > config.context - step.position) {
    throw std::invalid_argument("a step does not fit the batch size or the context");
  }
}

Transformer::Transformer(const Node& node, const Weights& weights)
    : node_(node),
      weights_(weights),
      own_width_(node.share().residual.size()),
      residual_(node.config.batch_size * own_width_),
      embedding_slices_(node.mesh.rank() == 0 ? node.config.batch_size * (node.hyper().width - own_width_)
                                              : 0),
      parts_(node.plan.size()),
      normed_(node_, &Share::residual, 1, node.config.batch_size, Activation::Norm::rms),
      attended_(node_, &Share::heads, node.hyper().head_size, node.config.batch_size),
      hidden_(node_, &Share::hidden, 1,
              node.config.batch_size * FeedForward::experts_per_token(node.hyper())),
      attention_(node_),
      feed_forward_(node_),
      upcoming_(node.kernels, weights),
      logits_(node_) {}

// Adds product(strip, out) to this rank's slice of the residual and writes that slice of `normed_`.
template <class Product>
void Transformer::add_to_residual(Stage stage, const NextNorm& next, const Product& product) {
  normed_.begin(tokens_, next.readers);
  const auto add_strip = [&](size_t strip) {
    const size_t column = node_.share().residual.begin + strip * strip_rows;
    const float* norm = &next.weights[column];
    StripOutput out;
    product(strip, out);
    for (size_t token = 0; token < tokens_; ++token) {
      float* residual = &residual_[token * own_width_ + strip * strip_rows];
      for (size_t i = 0; i < strip_rows; ++i) {
        residual[i] += out.rows[token][i];
        out.rows[token][i] = residual[i] * norm[i];
      }
      normed_.write(token, column, out.rows[token], node_.kernels.sum_of_squares(residual));
    }
  };
  normed_.fill(own_width_ / strip_rows, [&](Range strips) {
    node_.pool.for_each(strips.size(), [&](size_t i) { add_strip(strips.begin + i); });
    return node_.share().residual.begin + strips.end * strip_rows;
  });
  node_.profile.lap(stage);
}

// `next` is the first matrix to be read after it.
void Transformer::exchange(Activation& activation, const Matrix& next) {
  upcoming_.add_from(next);
  activation.exchange(upcoming_);
  upcoming_.clear();
}

std::span<const float> Transformer::forward(const Step& step, std::span<const float> embeddings) {
  tokens_ = step.tokens;
  attention_.place(step.sequence, step.position, tokens_);
  upcoming_.restart();
  distribute(embeddings);

  // A layer's feed-forward output is added as the next layer begins, which knows the norm that follows.
  const Layer* previous = nullptr;
  const auto previous_output = [&](size_t strip, StripOutput& out) {
    if (previous != nullptr) return feed_forward_.contract(*previous, hidden_, strip, out);
    for (size_t token = 0; token < tokens_; ++token) std::ranges::fill(out.rows[token], 0.0F);
  };

  for (size_t index = 0; index < weights_.layers.size(); ++index) {
    const Layer& layer = weights_.layers[index];

    add_to_residual(Stage::down, {layer.attention_norm, {&layer.query, &layer.key, &layer.value}},
                    previous_output);
    exchange(normed_, layer.query);

    // Past the last layer's keys and values, only tokens that need logits matter.
    if (index + 1 == weights_.layers.size()) keep_last_tokens(step.logit_rows);
    attended_.begin(tokens_, {&layer.attention_output});
    attention_.run(index, layer, normed_, attended_);
    if (tokens_ == 0) return {};
    exchange(attended_, layer.attention_output);

    add_to_residual(
        Stage::attention_output,
        {layer.ffn_norm, {&layer.router, &layer.experts[0].gate, &layer.experts[0].up}},
        [&](size_t strip, StripOutput& out) { attended_.multiply(layer.attention_output, strip, out); });
    exchange(normed_, node_.hyper().experts > 0 ? layer.router : layer.experts[0].gate);

    feed_forward_.expand(layer, normed_, hidden_);
    feed_forward_.list_down_matrices(layer, upcoming_);
    exchange(hidden_, layer.experts[0].down);
    previous = &layer;
  }

  add_to_residual(Stage::down, {weights_.output_norm, {&weights_.output}}, previous_output);
  exchange(normed_, weights_.output);
  logits_.compute(weights_.output, normed_);
  return logits_.gather(tokens_, step.best_logits);
}

// Starts each rank's slice of the residual with the root's embeddings.
void Transformer::distribute(std::span<const float> embeddings) {
  const size_t own_rank = node_.mesh.rank();
  parts_[own_rank] = std::as_writable_bytes(std::span(residual_).first(tokens_ * own_width_));
  float* unused = embedding_slices_.data();
  for (size_t rank = 0; own_rank == 0 && rank < parts_.size(); ++rank) {
    const Range columns = node_.plan[rank].residual;
    const std::span slice(rank == 0 ? residual_.data() : unused, tokens_ * columns.size());
    if (rank > 0) unused += slice.size();
    for (size_t token = 0; token < tokens_; ++token) {
      std::ranges::copy(embeddings.subspan(token * node_.hyper().width + columns.begin, columns.size()),
                        slice.data() + token * columns.size());
    }
    parts_[rank] = std::as_writable_bytes(slice);
  }
  node_.mesh.scatter(parts_);
  node_.profile.lap(Stage::embedding);
}

void Transformer::keep_last_tokens(size_t count) {
  float* residual = residual_.data();
  if (count < tokens_) {
    std::copy(residual + (tokens_ - count) * own_width_, residual + tokens_ * own_width_, residual);
  }
  tokens_ = count;
}

}  // namespace bramble
