// Causal self-attention. A rank computes whole query heads, and keeps the KV heads that they use.
#include <algorithm>
#include <cmath>

#include "engine/kernels/portable_math.h"
#include "engine/model/blocks/list.h"
#include "engine/model/state/kv_cache.h"

namespace bramble {
namespace {

// A rank's heads, and where a token's row of the scratch has them: queries, then keys, then values.
struct OwnHeads {
  OwnHeads(const AttentionSpec& spec, const Slice& slice)
      : queries(slice.of(spec.heads, 1)),
        kv(slice.serving(spec.kv_heads, spec.heads / spec.kv_heads)),
        key_offset(round_up(queries.size() * spec.head_size, strip_rows)),
        value_offset(key_offset + round_up(kv.size() * spec.head_size, strip_rows)),
        stride(2 * value_offset - key_offset) {}

  Range queries;
  Range kv;
  size_t key_offset;
  size_t value_offset;
  size_t stride;
};

struct Projection {
  Matrix matrix;
  std::span<const float> bias;  // these two are empty where the model has none
  std::span<const float> norm;
};

class Attention final : public Block {
 public:
  Attention(const AttentionSpec& spec, const BlockParts& parts);

  void expand(const Batch& batch, const Activation& input, Activation& inner) override;
  void contract(const Activation& inner, size_t strip, StripOutput& out) const override {
    inner.multiply(output_, strip, out);
  }
  LayerState* state() override { return &cache_; }

 private:
  // Queries of one KV head, numbered token by token and within a token head by head.
  struct Task {
    size_t kv_head;
    Range heads;  // this rank's query heads that use it
    Range queries;
  };

  float* projected(size_t token) const { return workspace_.scratch.data() + token * own_.stride; }
  void project(const Activation& input);
  void prepare_head(const Projection& projection, const float* raw, size_t head, float* out) const;
  void cache_key_and_value(const Batch& batch, size_t token, size_t own_kv_head);
  void plan_tasks(size_t tokens, Range own_kv_heads);
  float query_scale(size_t position) const;
  void attend(const Batch& batch, const Task& task, Activation& inner) const;

  const AttentionSpec spec_;
  const Node& node_;
  Workspace& workspace_;
  const Rope& rope_;
  const OwnHeads own_;
  Projection query_, key_, value_;
  Matrix output_;
  KvCache cache_;
  std::vector<Task> tasks_;
};

Attention::Attention(const AttentionSpec& spec, const BlockParts& parts)
    : Block({spec.heads * spec.head_size, spec.head_size, parts.readers(Exchange::mixer_inner)}),
      spec_(spec),
      node_(parts.node),
      workspace_(parts.workspace),
      rope_(workspace_.ropes[spec.rope]),
      own_(spec, node_.slice()),
      query_{parts.matrix(Role::query), parts.vector(Role::query_bias), parts.vector(Role::query_norm)},
      key_{parts.matrix(Role::key), parts.vector(Role::key_bias), parts.vector(Role::key_norm)},
      value_{parts.matrix(Role::value), parts.vector(Role::value_bias)},
      output_(parts.matrix(Role::attention_output)),
      cache_(spec, node_.slice(), node_.config.context) {}

void Attention::expand(const Batch& batch, const Activation& input, Activation& inner) {
  project(input);
  node_.profile.lap(Activity::qkv);
  cache_.open(batch.sequence, batch.position + batch.tokens);
  node_.pool.for_each(own_.kv.size() * batch.tokens,
                      [&](size_t i) { cache_key_and_value(batch, i % batch.tokens, i / batch.tokens); });
  if (inner.rows() > 0) {
    inner.fill(own_.kv.size(), [&](Range own_kv_heads) {
      plan_tasks(inner.rows(), own_kv_heads);
      node_.pool.for_each(tasks_.size(), [&](size_t i) { attend(batch, tasks_[i], inner); });
      return tasks_.back().heads.end * spec_.head_size;
    });
  }
  node_.profile.lap(Activity::attention);
}

void Attention::project(const Activation& input) {
  node_.pool.for_each(own_.stride / strip_rows, [&](size_t strip) {
    const size_t column = strip * strip_rows;
    StripOutput out;
    if (column < own_.key_offset) {
      input.multiply(query_.matrix, strip, out);
    } else if (column < own_.value_offset) {
      input.multiply(key_.matrix, (column - own_.key_offset) / strip_rows, out);
    } else {
      input.multiply(value_.matrix, (column - own_.value_offset) / strip_rows, out);
    }
    for (size_t token = 0; token < input.rows(); ++token) {
      std::ranges::copy(out.rows[token], projected(token) + column);
    }
  });
}

// Adds the bias and applies the head's own RMSNorm.
void Attention::prepare_head(const Projection& projection, const float* raw, size_t head, float* out) const {
  const size_t size = spec_.head_size;
  std::copy_n(raw, size, out);
  if (!projection.bias.empty()) {
    for (size_t i = 0; i < size; ++i) out[i] += projection.bias[head * size + i];
  }
  if (projection.norm.empty()) return;
  std::fill(out + size, out + round_up(size, block_size), 0.0F);
  float squares = 0;
  for (size_t i = 0; i < size; i += block_size) squares += node_.kernels.sum_of_squares(out + i);
  const float factor = 1 / std::sqrt(squares / static_cast<float>(size) + node_.spec().norm_epsilon);
  for (size_t i = 0; i < size; ++i) out[i] = out[i] * factor * projection.norm[i];
}

void Attention::cache_key_and_value(const Batch& batch, size_t token, size_t own_kv_head) {
  const float* raw = projected(token) + own_kv_head * spec_.head_size;
  const size_t head = own_.kv.begin + own_kv_head;
  float key[max_head_size], rotated[max_head_size], value[max_head_size];
  prepare_head(key_, raw + own_.key_offset, head, key);
  prepare_head(value_, raw + own_.value_offset, head, value);
  rope_.rotate(token, {key, spec_.head_size}, rotated);
  cache_.store(batch.sequence, head, batch.position + token, rotated, value);
}

// A task reads its KV head once for as many queries as it can take while leaving work for every thread.
void Attention::plan_tasks(size_t tokens, Range own_kv_heads) {
  const size_t group = spec_.heads / spec_.kv_heads;
  const size_t most_heads = std::min(own_.queries.size(), own_kv_heads.size() * group);
  const size_t step = std::clamp<size_t>(tokens * most_heads / node_.pool.size(), 1, max_attention_queries);
  tasks_.clear();
  for (size_t i = own_kv_heads.begin; i < own_kv_heads.end; ++i) {
    const size_t kv_head = own_.kv.begin + i;
    const Range heads{std::max(kv_head * group, own_.queries.begin),
                      std::min((kv_head + 1) * group, own_.queries.end)};
    const size_t queries = tokens * heads.size();
    for (size_t first = 0; first < queries; first += step) {
      tasks_.push_back({kv_head, heads, {first, std::min(queries, first + step)}});
    }
  }
}

float Attention::query_scale(size_t position) const {
  const float scale =
      spec_.score_scale > 0 ? spec_.score_scale : 1 / std::sqrt(static_cast<float>(spec_.head_size));
  if (spec_.query_growth == 0) return scale;
  const size_t periods = position / spec_.growth_period;
  return scale * static_cast<float>(1 + spec_.query_growth * portable_log(static_cast<double>(1 + periods)));
}

void Attention::attend(const Batch& batch, const Task& task, Activation& inner) const {
  const size_t size = spec_.head_size;
  const size_t count = task.queries.size();
  const auto row_of = [&](size_t i) { return (task.queries.begin + i) / task.heads.size(); };
  const auto head_of = [&](size_t i) {
    return task.heads.begin + (task.queries.begin + i) % task.heads.size();
  };
  alignas(64) float rotated[max_attention_queries * max_head_size];
  alignas(64) float results[max_attention_queries * max_head_size];
  AttentionQuery queries[max_attention_queries];
  for (size_t i = 0; i < count; ++i) {
    const size_t token = batch.tokens - inner.rows() + row_of(i);
    float query[max_head_size];
    prepare_head(query_, projected(token) + (head_of(i) - own_.queries.begin) * size, head_of(i), query);
    const float scale = query_scale(batch.position + token);
    for (size_t j = 0; j < size; ++j) query[j] *= scale;
    rope_.rotate(token, {query, size}, rotated + i * size);
    queries[i] = {rotated + i * size, batch.position + token + 1, results + i * size};
  }
  node_.kernels.attend(cache_.head(batch.sequence, task.kv_head), queries, count);
  for (size_t i = 0; i < count; ++i) inner.write(row_of(i), head_of(i) * size, {queries[i].out, size});
}

}  // namespace

std::unique_ptr<Block> make_block(const AttentionSpec& spec, const BlockParts& parts) {
  return std::make_unique<Attention>(spec, parts);
}

BlockCost cost_of(const AttentionSpec& spec, const Slice& slice) {
  const OwnHeads own(spec, slice);
  return {.inner_columns = spec.heads * spec.head_size,
          .own_inner_columns = own.queries.size() * spec.head_size,
          .scratch_columns = own.stride,
          .state_bytes = own.kv.size() * KvCache::head_bytes_per_position(spec.head_size),
          .products_per_position = 2 * own.queries.size() * spec.head_size};
}

}  // namespace bramble
