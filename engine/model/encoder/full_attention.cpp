#include "engine/model/encoder/full_attention.h"

#include <cmath>

#include "engine/model/blocks/projection.h"

namespace bramble {
namespace {

const AttentionSpec& encoder_attention(const ModelSpec& spec) {
  return std::get<AttentionSpec>(spec.layers[0].mixer);
}

size_t projected_floats(const AttentionSpec& spec) {
  return encoder_batch_size * 3 * round_up(spec.heads * spec.head_size, strip_rows);
}

}  // namespace

size_t FullAttention::bytes_needed(const ModelSpec& spec) {
  const AttentionSpec& attention = encoder_attention(spec);
  const size_t floats = Pack::max_rows(spec) * attention.heads * attention.head_size +
                        projected_floats(attention) + spec.pooling.max_tokens * spec.ropes[0].dimensions;
  return floats * sizeof(float) + Pack::max_slots(spec) * attention.heads *
                                      KvFormat(KvType::f16, attention.head_size).position_bytes();
}

FullAttention::FullAttention(const Node& node, const Weights& weights)
    : node_(node),
      weights_(weights),
      spec_(encoder_attention(node.spec())),
      max_rows_(Pack::max_rows(node.spec())),
      rope_(node.spec().ropes[0], node.spec().pooling.max_tokens),
      queries_(max_rows_ * spec_.heads * spec_.head_size * sizeof(float)),
      cache_(spec_, Slice(), Pack::max_slots(node.spec()), encoder_batch_size) {
  cache_.open(0, Pack::max_slots(node.spec()));
  workspace_.scratch.resize(projected_floats(spec_));
}

void FullAttention::begin(const Pack& pack) {
  pack_ = &pack;
  for (const Pack::Member& member : pack.members()) {
    for (; placed_ < member.rows.size(); ++placed_) rope_.place(placed_, placed_);
  }
}

void FullAttention::project(uint32_t layer, std::span<const uint32_t> rows, const Activation& input) {
  const BlockParts parts{node_, weights_, workspace_, layer};
  Projection projection(parts);
  const size_t queries = projection.add(parts.matrix(Role::query), parts.vector(Role::query_bias));
  const size_t keys = projection.add(parts.matrix(Role::key), parts.vector(Role::key_bias));
  const size_t values = projection.add(parts.matrix(Role::value), parts.vector(Role::value_bias));
  projection.run(input);
  const size_t size = spec_.head_size;
  const float scale = 1 / std::sqrt(static_cast<float>(size));
  node_.pool.for_each(spec_.heads, [&](size_t head) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const Pack::Row& row = pack_->rows()[rows[i]];
      float* raw = projection.row(i) + head * size;
      const std::span raw_query(raw + queries, size);
      for (float& value : raw_query) value *= scale;
      rope_.rotate(row.position, raw_query, query(head, rows[i]));
      float key[max_head_size];
      rope_.rotate(row.position, {raw + keys, size}, key);
      cache_.store(0, head, pack_->members()[row.member].first_slot + row.position, key, raw + values);
    }
  });
}

void FullAttention::attend(std::span<const uint32_t> rows, Activation& inner) {
  const auto member_of = [&](size_t i) { return pack_->rows()[rows[i]].member; };
  runs_.clear();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || member_of(i) != member_of(i - 1) || runs_.back().size() == max_attention_queries) {
      runs_.push_back({i, i});
    }
    ++runs_.back().end;
  }
  const size_t size = spec_.head_size;
  node_.pool.for_each(spec_.heads * runs_.size(), [&](size_t task) {
    const size_t head = task / runs_.size();
    const Range run = runs_[task % runs_.size()];
    const Pack::Member& member = pack_->members()[member_of(run.begin)];
    KvHead own = cache_.head(0, head);
    own.keys += member.first_slot * size * sizeof(uint16_t);
    own.values += member.first_slot * strip_rows * sizeof(uint16_t);
    alignas(64) float results[max_attention_queries * max_head_size];
    AttentionQuery queries[max_attention_queries];
    for (size_t i = 0; i < run.size(); ++i) {
      queries[i] = {query(head, rows[run.begin + i]), member.rows.size(), results + i * size};
    }
    node_.kernels.attend(own, queries, run.size());
    for (size_t i = 0; i < run.size(); ++i) inner.write(run.begin + i, head * size, {queries[i].out, size});
  });
}

}  // namespace bramble
