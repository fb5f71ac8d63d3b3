#include "engine/model/gpu/gpu_feed_forward.h"

#include <cmath>

namespace bramble {
namespace {

struct MlpRoles {
  Role gate, up, down;
  Role gate_bias = Role::count, up_bias = Role::count, down_bias = Role::count;
};

constexpr MlpRoles usual_roles{Role::gate,      Role::up,      Role::down,
                               Role::gate_bias, Role::up_bias, Role::down_bias};
constexpr MlpRoles shared_roles{Role::shared_gate, Role::shared_up, Role::shared_down};

void run_mlp(const GpuParts& parts, const MlpRoles& own, Gating gating, const gpu::Input& input,
             gpu::Items items, gpu::Address outputs) {
  gpu::Device& device = parts.device();
  const GpuScratch& scratch = parts.scratch;
  const gpu::Matrix gate = parts.matrix(own.gate, own.gate_bias);
  device.side_by_side([&] {
    gpu::multiply(device, gate, input, items, scratch.products[0]);
    gpu::multiply(device, parts.matrix(own.up, own.up_bias), input, items, scratch.products[1]);
  });
  gpu::make_input(device, scratch.products[0], items.count, gate.rows, 0,
                  {scratch.products[1], gate.rows, gating}, scratch.inner);
  items.per_input = 1;
  gpu::multiply(device, parts.matrix(own.down, own.down_bias), scratch.inner, items, outputs);
}

gpu::Items choose_experts(const GpuParts& parts, const ExpertsSpec& spec, const gpu::Input& input,
                          size_t tokens, float logit_scale) {
  gpu::Device& device = parts.device();
  const GpuScratch& scratch = parts.scratch;
  device.side_by_side([&] {
    gpu::multiply(device, parts.matrix(Role::router), input, {tokens}, scratch.router_logits);
    if (spec.shared_width == 0) return;
    gpu::multiply(device, parts.matrix(Role::shared_router), input, {tokens}, scratch.shared_logits);
  });
  gpu::route(device,
             {scratch.router_logits, parts.vector(Role::router_bias), parts.vector(Role::choice_bias),
              parts.vector(Role::expert_scales), scratch.choices, scratch.choice_weights, spec.count,
              spec.used, spec.sigmoid_scores, spec.normalize, logit_scale, spec.weight_scale},
             tokens);
  gpu::Items items{tokens * spec.used, spec.used, scratch.choices};
  gpu::group_by_expert(device, items, spec.count, scratch.tiles);
  return items;
}

void run_experts(const GpuParts& parts, const ExpertsSpec& spec, const gpu::Input& input,
                 const gpu::Items& items) {
  const GpuScratch& scratch = parts.scratch;
  const size_t tokens = items.count / spec.used;
  const gpu::Address shared = spec.shared_width > 0 ? scratch.side_output : 0;
  if (shared != 0) run_mlp(parts, shared_roles, spec.gating, input, {tokens}, shared);
  run_mlp(parts, usual_roles, spec.gating, input, items, scratch.products[2]);
  gpu::sum_experts(
      parts.device(),
      {scratch.products[2], scratch.choice_weights, shared, scratch.shared_logits, scratch.output, spec.used},
      tokens, parts.spec.width);
}

void run_block(const MlpSpec& spec, const GpuParts& parts, const gpu::Input& input, GpuRows residual) {
  run_mlp(parts, usual_roles, spec.gating, input, {residual.count}, parts.scratch.output);
}

void run_block(const ExpertsSpec& spec, const GpuParts& parts, const gpu::Input& input, GpuRows residual) {
  run_experts(parts, spec, input, choose_experts(parts, spec, input, residual.count, 1));
}

void run_block(const BranchesSpec& spec, const GpuParts& parts, const gpu::Input& input, GpuRows residual) {
  const size_t tokens = residual.count;
  const gpu::Address dense = parts.scratch.side_output;
  const gpu::Address output = parts.scratch.output;
  run_mlp(parts, shared_roles, spec.dense.gating, input, {tokens}, dense);
  const gpu::Items items = choose_experts(parts, spec.experts, parts.normed(residual, Role::router_norm),
                                          tokens, 1 / std::sqrt(static_cast<float>(parts.spec.width)));
  run_experts(parts, spec.experts, parts.normed(residual, Role::experts_norm), items);
  parts.add({.source = dense, .weights = parts.vector(Role::dense_post_norm), .results = dense}, tokens);
  parts.add(
      {.source = output, .weights = parts.vector(Role::experts_post_norm), .base = dense, .results = output},
      tokens);
}

}  // namespace

void run_feed_forward(const GpuParts& parts, GpuRows residual) {
  const gpu::Input& input = parts.normed(residual, Role::feed_forward_norm);
  std::visit([&](const auto& spec) { run_block(spec, parts, input, residual); },
             parts.spec.layers[parts.layer].feed_forward);
}

}  // namespace bramble
