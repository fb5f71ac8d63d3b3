#include "engine/model/gpu/gpu_attention.h"

namespace bramble {

GpuAttention::GpuAttention(const GpuParts& parts, const ModelConfig& config, const GpuAttention* lender)
    : parts_(parts),
      spec_(std::get<AttentionSpec>(parts.spec.layers[parts.layer].mixer)),
      own_cache_(lender != nullptr ? nullptr : std::make_unique<GpuKvCache>(parts.device(), spec_, config)),
      cache_(lender != nullptr ? lender->cache_ : *own_cache_) {}

void GpuAttention::run(const Batch& batch, GpuRows residual, size_t outputs) {
  gpu::Device& device = parts_.device();
  const GpuScratch& scratch = parts_.scratch;
  const size_t size = spec_.head_size;
  const size_t stored = own_cache_ ? batch.tokens : 0;
  if (own_cache_) own_cache_->open(batch);

  project(parts_.normed(residual, Role::mixer_norm), residual.count, outputs);
  const Heads all[] = {
      {queries, outputs, spec_.heads, scratch.products[queries], spec_.output_gate ? 2 * size : size,
       parts_.vector(Role::query_norm)},
      {keys, stored, spec_.kv_heads, scratch.products[keys], size, parts_.vector(Role::key_norm)},
      {values, stored, spec_.kv_heads, scratch.products[spec_.value_is_key ? keys : values], size, 0,
       spec_.value_norm}};
  find_factors(batch, all);
  device.side_by_side([&] {
    if (outputs > 0) {
      gpu::rotate(device, rotation_of(batch, all[queries]), outputs, spec_.heads, scratch.rotated_queries);
    }
    if (own_cache_) {
      gpu::store_kv(device, cache_.heads(), batch.position, stored, rotation_of(batch, all[keys]),
                    all[values].source, inverse_rms_of(all[values]));
    }
  });
  if (outputs == 0) return;

  gpu::attend(device, cache_.heads(),
              {.values = scratch.rotated_queries,
               .position = batch.position + batch.tokens - outputs,
               .tokens = outputs,
               .heads = spec_.heads,
               .window = spec_.window,
               .skips_first = spec_.skips_first,
               .sinks = parts_.vector(Role::attention_sinks),
               .gates = spec_.output_gate ? scratch.products[queries] + size * sizeof(float) : 0},
              scratch.segments, scratch.segment_bytes, scratch.inner);
  gpu::multiply(device, parts_.matrix(Role::attention_output, Role::attention_output_bias), scratch.inner,
                {outputs}, scratch.output);
}

void GpuAttention::project(const gpu::Input& input, size_t tokens, size_t outputs) const {
  const auto multiply = [&](Kind kind, Role role, Role biases, size_t rows) {
    gpu::multiply(parts_.device(), parts_.matrix(role, biases),
                  input.from_row(tokens - rows, parts_.spec.width), {rows}, parts_.scratch.products[kind]);
  };
  parts_.device().side_by_side([&] {
    if (outputs > 0) multiply(queries, Role::query, Role::query_bias, outputs);
    if (own_cache_) multiply(keys, Role::key, Role::key_bias, tokens);
    if (own_cache_ && !spec_.value_is_key) multiply(values, Role::value, Role::value_bias, tokens);
  });
}

void GpuAttention::find_factors(const Batch& batch, std::span<const Heads> all) const {
  gpu::Device& device = parts_.device();
  device.side_by_side([&] {
    for (const Heads& heads : all) {
      if (heads.tokens == 0 || !heads.has_norm) continue;
      gpu::inverse_rms(device, heads.source, heads.tokens, {spec_.head_size, heads.stride, heads.count},
                       parts_.spec.norm_epsilon, parts_.scratch.head_rms[heads.kind]);
    }
    if (spec_.query_growth == 0) return;
    std::array<float, max_batch_size> scales{};
    for (size_t token = 0; token < batch.tokens; ++token) {
      scales[token] = query_scale(spec_, batch.position + token);
    }
    device.upload(parts_.scratch.query_scales, std::as_bytes(std::span(scales).first(batch.tokens)));
  });
}

gpu::Address GpuAttention::inverse_rms_of(const Heads& heads) const {
  return heads.has_norm ? parts_.scratch.head_rms[heads.kind] : 0;
}

gpu::Rotation GpuAttention::rotation_of(const Batch& batch, const Heads& heads) const {
  const GpuScratch& scratch = parts_.scratch;
  const RopeSpec& rope = parts_.spec.ropes[spec_.rope];
  const size_t pairs = rope.dimensions / 2;
  const size_t skipped = (batch.tokens - heads.tokens) * sizeof(float);
  return {.source = heads.source,
          .inverse_rms = inverse_rms_of(heads),
          .weights = heads.norm,
          .scales = heads.kind == queries && spec_.query_growth != 0 ? scratch.query_scales + skipped : 0,
          .cosines = scratch.cosines[spec_.rope] + skipped * pairs,
          .sines = scratch.sines[spec_.rope] + skipped * pairs,
          .size = spec_.head_size,
          .stride = heads.stride,
          .pairs = pairs,
          .are_pairs_adjacent = rope.pairs == RopePairs::adjacent,
          .scale = heads.kind == queries ? query_scale(spec_, 0) : 1};
}

}  // namespace bramble
