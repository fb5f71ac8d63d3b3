// Causal self-attention. A rank computes whole query heads, and keeps the KV heads that they use.
#include <algorithm>

#include "engine/model/blocks/list.h"
#include "engine/model/blocks/projection.h"
#include "engine/model/norm.h"
#include "engine/model/state/kv_cache.h"

namespace bramble {
namespace {

struct OwnHeads {
  OwnHeads(const AttentionSpec& spec, const Slice& slice)
      : queries(slice.of(spec.heads, 1)), kv(slice.serving(spec.kv_heads, spec.heads / spec.kv_heads)) {}

  Range queries;
  Range kv;
};

// The queries, the keys or the values.
struct HeadSource {
  size_t offset = 0;            // in a projected row
  std::span<const float> bias;  // these two are empty where the model has none
  std::span<const float> norm;
};

class Attention final : public Block {
 public:
  Attention(const AttentionSpec& spec, const BlockParts& parts);

  void expand(const Batch& batch, const Activation& input, Activation& inner) override;
  void contract(const Activation& inner, size_t strip, StripOutput& out) const override {
    inner.multiply(output_, strip, out);
    add_bias(output_bias_, output_, strip, inner.rows(), out);
  }
  LayerState* state() override { return own_cache_.get(); }

 private:
  // Queries of one KV head, numbered token by token and within a token head by head.
  struct Task {
    size_t kv_head;
    Range heads;  // this rank's query heads that use it
    Range queries;
  };

  void prepare_head(const HeadSource& source, const float* raw, size_t head, float* out) const;
  void cache_key_and_value(const Batch& batch, size_t token, size_t own_kv_head);
  void plan_tasks(size_t tokens, Range own_kv_heads);
  void attend(const Batch& batch, const Task& task, Activation& inner) const;

  const AttentionSpec spec_;
  const Node& node_;
  const Rope& rope_;
  const OwnHeads own_;
  Projection projection_;
  HeadSource query_, key_, value_;
  std::span<const float> sinks_;
  Matrix output_;
  std::span<const float> output_bias_;
  std::unique_ptr<KvCache> own_cache_;  // null if it borrows one
  KvCache* cache_;
  std::vector<Task> tasks_;
};

Attention::Attention(const AttentionSpec& spec, const BlockParts& parts)
    : Block({spec.heads * spec.head_size, spec.head_size, parts.readers(Exchange::mixer_inner)}),
      spec_(spec),
      node_(parts.node),
      rope_(parts.workspace.ropes[spec.rope]),
      own_(spec, node_.slice()),
      projection_(parts),
      query_{projection_.add(parts.matrix(Role::query)), parts.vector(Role::query_bias),
             parts.vector(Role::query_norm)},
      sinks_(parts.vector(Role::attention_sinks)),
      output_(parts.matrix(Role::attention_output)),
      output_bias_(parts.vector(Role::attention_output_bias)) {
  if (spec.borrows_kv) {
    cache_ = parts.workspace.kv_caches.at(spec.kv_layer);
    return;
  }
  key_ = {projection_.add(parts.matrix(Role::key)), parts.vector(Role::key_bias),
          parts.vector(Role::key_norm)};
  value_ = spec.value_is_key
               ? HeadSource{key_.offset, key_.bias}
               : HeadSource{projection_.add(parts.matrix(Role::value)), parts.vector(Role::value_bias)};
  own_cache_ = std::make_unique<KvCache>(spec, node_.slice(), node_.config.context, node_.config.batch_size);
  cache_ = parts.workspace.kv_caches[parts.layer] = own_cache_.get();
}

void Attention::expand(const Batch& batch, const Activation& input, Activation& inner) {
  projection_.run(input);
  node_.profile.lap(Activity::qkv);
  if (own_cache_) {
    cache_->open(batch.sequence, batch.position + batch.tokens);
    node_.pool.for_each(own_.kv.size() * batch.tokens,
                        [&](size_t i) { cache_key_and_value(batch, i % batch.tokens, i / batch.tokens); });
  }
  if (inner.rows() > 0) {
    inner.fill(own_.kv.size(), [&](Range own_kv_heads) {
      plan_tasks(inner.rows(), own_kv_heads);
      node_.pool.for_each(tasks_.size(), [&](size_t i) { attend(batch, tasks_[i], inner); });
      return tasks_.back().heads.end * spec_.head_size;
    });
  }
  node_.profile.lap(Activity::attention);
}

// Adds the bias and applies the head's own RMSNorm.
void Attention::prepare_head(const HeadSource& source, const float* raw, size_t head, float* out) const {
  const size_t size = spec_.head_size;
  std::copy_n(raw, size, out);
  if (!source.bias.empty()) {
    for (size_t i = 0; i < size; ++i) out[i] += source.bias[head * size + i];
  }
  if (!source.norm.empty()) apply_norm(node_, {out, size}, source.norm);
}

void Attention::cache_key_and_value(const Batch& batch, size_t token, size_t own_kv_head) {
  const float* raw = projection_.row(token) + own_kv_head * spec_.head_size;
  const size_t head = own_.kv.begin + own_kv_head;
  float key[max_head_size], rotated[max_head_size], value[max_head_size];
  prepare_head(key_, raw + key_.offset, head, key);
  prepare_head(value_, raw + value_.offset, head, value);
  if (spec_.value_norm) apply_norm(node_, {value, spec_.head_size});
  rope_.rotate(token, {key, spec_.head_size}, rotated);
  cache_->store(batch.sequence, head, batch.position + token, rotated, value);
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

void Attention::attend(const Batch& batch, const Task& task, Activation& inner) const {
  const size_t size = spec_.head_size;
  const size_t count = task.queries.size();
  const auto row_of = [&](size_t i) { return (task.queries.begin + i) / task.heads.size(); };
  const auto head_of = [&](size_t i) {
    return task.heads.begin + (task.queries.begin + i) % task.heads.size();
  };
  // Only the last tokens of the batch may be projected, and fewer still may need an output.
  const auto raw_query = [&](size_t i) {
    const float* row = projection_.row(projection_.tokens() - inner.rows() + row_of(i));
    return row + (head_of(i) - own_.queries.begin) * size * (spec_.output_gate ? 2 : 1);
  };
  alignas(64) float rotated[max_attention_queries * max_head_size];
  alignas(64) float results[max_attention_queries * max_head_size];
  AttentionQuery queries[max_attention_queries];
  for (size_t i = 0; i < count; ++i) {
    const size_t token = batch.tokens - inner.rows() + row_of(i);
    float query[max_head_size];
    prepare_head(query_, raw_query(i), head_of(i), query);
    const float scale = query_scale(spec_, batch.position + token);
    for (size_t j = 0; j < size; ++j) query[j] *= scale;
    rope_.rotate(token, {query, size}, rotated + i * size);
    const size_t end = batch.position + token + 1;
    queries[i] = {rotated + i * size, end, results + i * size};
    if (spec_.window > 0) queries[i].first = end - std::min(end, spec_.window);
    if (spec_.skips_first && end > 1) queries[i].first = std::max<size_t>(queries[i].first, 1);
    if (spec_.sinks) queries[i].sink = sinks_[head_of(i)];
  }
  node_.kernels.attend(cache_->head(batch.sequence, task.kv_head), queries, count);
  for (size_t i = 0; i < count; ++i) {
    float* result = queries[i].out;
    if (spec_.output_gate) {
      result = rotated;  // free by now
      std::copy_n(raw_query(i) + size, size, result);
      node_.kernels.apply_gate(Gating::sigmoid, result, queries[i].out, size);
    }
    inner.write(row_of(i), head_of(i) * size, {result, size});
  }
}

}  // namespace

std::unique_ptr<Block> make_block(const AttentionSpec& spec, const BlockParts& parts) {
  return std::make_unique<Attention>(spec, parts);
}

BlockCost cost_of(const AttentionSpec& spec, const Slice& slice, size_t batch_size) {
  const OwnHeads own(spec, slice);
  const size_t queries = own.queries.size() * spec.head_size;
  const size_t kv_heads = spec.borrows_kv ? 0 : own.kv.size();
  const size_t bytes = kv_heads * KvFormat(spec.kv_type, spec.head_size).position_bytes();
  return {
      .inner_columns = spec.heads * spec.head_size,
      .own_inner_columns = queries,
      .scratch_columns = round_up(queries * (spec.output_gate ? 2 : 1), strip_rows) +
                         2 * round_up(kv_heads * spec.head_size, strip_rows),
      .state_bytes = spec.window > 0 ? 0 : bytes,
      .products_per_position = 2 * queries,
      .fixed_state_bytes = spec.window > 0 ? bytes * KvCache::ring_positions(spec.window, batch_size) : 0};
}

StateShape state_shape_of(const AttentionSpec& spec) {
  return {.heads = spec.borrows_kv ? 0 : spec.kv_heads,
          .serves = spec.heads / spec.kv_heads,
          .position_bytes = KvFormat(spec.kv_type, spec.head_size).entry_bytes(),
          .window = spec.window};
}

}  // namespace bramble
