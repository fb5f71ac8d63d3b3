// The arithmetic of a forward pass on a GPU, with the bits of the scalar kernels. Each function adds commands
// to the device, and each address is of floats unless it says otherwise. The shaders describe the shapes.
#pragma once

#include "engine/gpu/device.h"
#include "engine/kernels/kernel_set.h"

namespace bramble::gpu {

// Some rows, in both of the forms that a matrix may need.
struct Input {
  Address values = 0;
  Address blocks = 0;
  Address inverse_rms = 0;  // by which each row's products are multiplied; or none

  // With room for `count` values.
  static Input carve(Carver& memory, size_t count);
  Input from_row(size_t row, size_t columns) const;
};

struct Gate {
  Address values = 0;  // [rows][stride]
  size_t stride = 0;
  Gating gating = Gating::silu;
};

// Of source[rows][columns], times a norm's `weights` if there are any, or as the gates of `gate`.
void make_input(Device& device, Address source, size_t rows, size_t columns, Address weights,
                const Gate& gate, const Input& input);

// For each of source[rows][parts][stride], of its first `size` values.
struct RmsParts {
  size_t size;
  size_t stride = size;
  size_t parts = 1;
};
void inverse_rms(Device& device, Address source, size_t rows, const RmsParts& parts, float epsilon,
                 Address results);

// In the layout of kernels/layout.h. Those of a layer's experts lie one after the other.
struct Matrix {
  WeightType type = WeightType::f32;
  Address strips = 0;
  size_t rows = 0;
  size_t columns = 0;
  Address biases = 0;
};

// The rows of a product's output: tokens, or their uses of experts.
struct Items {
  size_t count;
  size_t per_input = 1;
  Address choices = 0;  // each one's expert
  Address tiles = 0;    // of group_by_expert
  size_t tile_count = 0;
};

// outputs[items][matrix.rows]
void multiply(Device& device, const Matrix& matrix, const Input& input, const Items& items, Address outputs);

// Sorts the items into `tiles`, if enough of them share an expert. It takes at most tile_bytes.
void group_by_expert(Device& device, Items& items, size_t experts, Address tiles);
size_t tile_bytes(size_t items, size_t experts);

// KV heads that lie one after the other, each as in kernels/kv_head.h.
struct KvHeads {
  Address memory;
  size_t heads;
  size_t head_size;
  size_t capacity;
  KvType type;
};

// A head's norm, scale and RoPE, as shaders/rotation.glsl takes them.
struct Rotation {
  Address source, inverse_rms, weights, scales, cosines, sines;
  Count size, stride, pairs, are_pairs_adjacent;
  float scale = 1;
};
void rotate(Device& device, const Rotation& rotation, size_t tokens, size_t heads, Address results);

// The values are [tokens][heads][head_size], and each head may have a factor.
void store_kv(Device& device, const KvHeads& cache, size_t position, size_t tokens, const Rotation& keys,
              Address values, Address value_inverse_rms);

struct Queries {
  Address values;   // [tokens][heads][head_size]
  size_t position;  // of the first token
  size_t tokens;
  size_t heads;
  size_t window = 0;
  bool skips_first = false;
  Address sinks = 0;
  Address gates = 0;  // [tokens][heads][2 * head_size]
};

// The scratch has room for at least one token. With more, more tokens run at once.
void attend(Device& device, const KvHeads& cache, const Queries& queries, Address scratch,
            size_t scratch_bytes, const Input& results);
size_t attention_bytes_per_token(size_t heads, size_t head_size, size_t positions);

// The rest are the arguments of one shader each, as it takes them.

struct Routing {
  Address logits, biases, choice_biases, expert_scales, choices, weights;
  Count count, used, has_sigmoid_scores, normalizes;
  float logit_scale, weight_scale;
};
void route(Device& device, const Routing& routing, size_t tokens);

struct ExpertSum {
  Address parts, weights, shared_parts, shared_logits, results;
  Count used;
};
void sum_experts(Device& device, const ExpertSum& sum, size_t tokens, size_t width);

struct Addition {
  Address source, inverse_rms, weights, base, scalar, results;
  float scale = 1;
};
void add(Device& device, const Addition& addition, size_t tokens, size_t width);

struct LogitScaling {
  Address logits;
  Count count;
  float divisor, cap;
};
void scale_logits(Device& device, const LogitScaling& scaling, size_t rows);

}  // namespace bramble::gpu
