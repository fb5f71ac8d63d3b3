#include "engine/model/attention.h"

#include <algorithm>
#include <cmath>

namespace bramble {

Attention::Attention(const Node& node)
    : node_(node),
      head_size_(node.hyper().head_size),
      key_offset_(round_up(node.share().heads.size() * head_size_, strip_rows)),
      value_offset_(key_offset_ + round_up(node.share().kv_heads.size() * head_size_, strip_rows)),
      stride_(2 * value_offset_ - key_offset_),
      projected_(node.config.batch_size * stride_),
      rope_(node.config),
      cache_(node.config, node.share()) {}

void Attention::place(size_t sequence, size_t position, size_t tokens) {
  cache_.select(sequence, position + tokens);
  position_ = position;
  tokens_ = tokens;
  node_.pool.for_each(tokens, [&](size_t token) { rope_.place(token, position + token); });
}

void Attention::run(size_t layer_index, const Layer& layer, const Activation& input, Activation& output) {
  project(layer, input);
  node_.profile.lap(Stage::qkv);
  node_.pool.for_each(node_.share().kv_heads.size() * tokens_,
                      [&](size_t i) { cache_key_and_value(layer_index, layer, i % tokens_, i / tokens_); });
  if (output.rows() > 0) {
    output.fill(node_.share().kv_heads.size(), [&](Range kv_heads) {
      plan_tasks(output.rows(), kv_heads);
      node_.pool.for_each(tasks_.size(), [&](size_t i) { attend(layer_index, layer, tasks_[i], output); });
      return tasks_.back().heads.end * head_size_;
    });
  }
  node_.profile.lap(Stage::attention);
}

void Attention::project(const Layer& layer, const Activation& input) {
  node_.pool.for_each(stride_ / strip_rows, [&](size_t strip) {
    const size_t column = strip * strip_rows;
    StripOutput out;
    if (column < key_offset_) {
      input.multiply(layer.query, strip, out);
    } else if (column < value_offset_) {
      input.multiply(layer.key, (column - key_offset_) / strip_rows, out);
    } else {
      input.multiply(layer.value, (column - value_offset_) / strip_rows, out);
    }
    for (size_t token = 0; token < tokens_; ++token) {
      std::ranges::copy(out.rows[token], &projected_[token * stride_ + column]);
    }
  });
}

// Adds the bias and applies the head's own RMSNorm, where the architecture has them.
void Attention::prepare_head(const float* projected, size_t head, const std::vector<float>& bias,
                             const std::vector<float>& norm, float* out) const {
  const size_t size = head_size_;
  std::copy_n(projected, size, out);
  if (!bias.empty()) {
    for (size_t i = 0; i < size; ++i) out[i] += bias[head * size + i];
  }
  if (norm.empty()) return;
  std::fill(out + size, out + round_up(size, block_size), 0.0F);
  float squares = 0;
  for (size_t i = 0; i < size; i += block_size) squares += node_.kernels.sum_of_squares(out + i);
  const float factor = 1 / std::sqrt(squares / static_cast<float>(size) + node_.hyper().norm_epsilon);
  for (size_t i = 0; i < size; ++i) out[i] = out[i] * factor * norm[i];
}

void Attention::cache_key_and_value(size_t layer_index, const Layer& layer, size_t token, size_t kv_head) {
  const float* projected = &projected_[token * stride_ + kv_head * head_size_];
  const size_t head = node_.share().kv_heads.begin + kv_head;
  float key[max_head_size], rotated[max_head_size], value[max_head_size];
  prepare_head(projected + key_offset_, head, layer.key_bias, layer.key_norm, key);
  prepare_head(projected + value_offset_, head, layer.value_bias, {}, value);
  rope_.rotate(token, key, rotated);
  cache_.store(layer_index, kv_head, position_ + token, rotated, value);
}

// A task reads its KV head once for as many queries as it can take while leaving work for every thread.
void Attention::plan_tasks(size_t tokens, Range kv_heads) {
  const Share& share = node_.share();
  const size_t group = node_.hyper().heads / node_.hyper().kv_heads;
  const size_t most_heads = std::min(share.heads.size(), kv_heads.size() * group);
  const size_t step = std::clamp<size_t>(tokens * most_heads / node_.pool.size(), 1, max_attention_queries);
  tasks_.clear();
  for (size_t kv_head = kv_heads.begin; kv_head < kv_heads.end; ++kv_head) {
    const size_t first_head = (share.kv_heads.begin + kv_head) * group;
    const Range heads{std::max(first_head, share.heads.begin), std::min(first_head + group, share.heads.end)};
    const size_t queries = tokens * heads.size();
    for (size_t first = 0; first < queries; first += step) {
      tasks_.push_back({kv_head, heads, {first, std::min(queries, first + step)}});
    }
  }
}

void Attention::attend(size_t layer_index, const Layer& layer, const Task& task, Activation& output) const {
  const size_t size = head_size_;
  const size_t count = task.queries.size();
  const auto row_of = [&](size_t i) { return (task.queries.begin + i) / task.heads.size(); };
  const auto head_of = [&](size_t i) {
    return task.heads.begin + (task.queries.begin + i) % task.heads.size();
  };
  const float scale = 1 / std::sqrt(static_cast<float>(size));
  alignas(64) float rotated[max_attention_queries * max_head_size];
  alignas(64) float results[max_attention_queries * max_head_size];
  AttentionQuery queries[max_attention_queries];
  for (size_t i = 0; i < count; ++i) {
    const size_t token = tokens_ - output.rows() + row_of(i);
    const float* projected = &projected_[token * stride_ + (head_of(i) - node_.share().heads.begin) * size];
    float query[max_head_size];
    prepare_head(projected, head_of(i), layer.query_bias, layer.query_norm, query);
    for (size_t j = 0; j < size; ++j) query[j] *= scale;
    rope_.rotate(token, query, rotated + i * size);
    queries[i] = {rotated + i * size, position_ + token + 1, results + i * size};
  }
  node_.kernels.attend(cache_.head(layer_index, task.kv_head), queries, count);
  for (size_t i = 0; i < count; ++i) output.write(row_of(i), head_of(i) * size, {queries[i].out, size});
}

}  // namespace bramble
