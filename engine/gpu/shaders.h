// The SPIR-V of each file in shaders/. cmake/shaders.cmake defines these.
#pragma once

#include <cstdint>
#include <span>

namespace bramble::gpu {

using Shader = std::span<const uint32_t>;

extern const Shader add_shader;
extern const Shader attend_shader;
extern const Shader group_by_expert_shader;
extern const Shader inverse_rms_shader;
extern const Shader make_input_shader;
extern const Shader merge_segments_shader;
extern const Shader multiply_floats_one_shader;
extern const Shader multiply_floats_tile_shader;
extern const Shader multiply_one_shader;
extern const Shader multiply_tile_shader;
extern const Shader probe_shader;
extern const Shader rotate_shader;
extern const Shader route_shader;
extern const Shader scale_logits_shader;
extern const Shader store_kv_shader;
extern const Shader sum_experts_shader;

}  // namespace bramble::gpu
