// The arithmetic of a forward pass, once per instruction set. Every set gives the bits of the scalar one.
// Kernels do not allocate, schedule or log.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/kernels/gating.h"
#include "engine/kernels/kv_head.h"
#include "engine/kernels/layout.h"

namespace bramble {

// Ranks must agree on this. Raise it with any change that alters a bit of any logit.
constexpr uint32_t numerics_version = 2;

// 32 inputs of a quantised matrix: value = scale * code.
struct alignas(16) InputBlock {
  int8_t codes[block_size];  // -127 to 127
  float scale;
  // The rest follows from the above; see KernelSet::complete.
  float value_sum;          // scale * the sum of the codes
  int32_t bias;             // -8 * the sum of the codes, which cancels Q4_0's offset
  int32_t first_half_bias;  // the same for the first 16 codes
};

// Softmax runs over fixed segments of absolute positions, merged in order, so batching cannot change it.
constexpr size_t attention_segment = 256;
constexpr size_t max_attention_queries = 24;  // whole tiles in every set
constexpr size_t max_head_size = 512;

struct AttentionQuery {
  const float* query;  // [head_size], already divided by the square root of head_size
  size_t positions;    // it sees the positions from `first` to positions - 1
  float* out;          // [head_size]
  size_t first = 0;
  float sink = -__builtin_inff();  // one more score in the softmax, which has no value
};

// What one token does to the state S of a gated delta net, for a value v:
// S = decay * S, then S += key * (rate * (v - S' key))'. Its output is S' query.
struct DeltaToken {
  const float* query;  // [key_size]
  const float* key;
  float decay;
  float rate;
};

struct KernelSet {
  const char* name;

  // out[token][32] = one strip times each of `tokens` inputs of `columns` values.
  using MultiplyQuantized = void (*)(WeightType type, const std::byte* strip, size_t columns,
                                     const InputBlock* const* inputs, size_t tokens, float* out);
  MultiplyQuantized multiply_quantized;
  void (*multiply_floats)(WeightType type, const std::byte* strip, size_t columns, const float* const* inputs,
                          size_t tokens, float* out);

  // Rounds 32 values to a complete block. A NaN or infinity among them reaches the scale.
  void (*quantize)(const float* values, InputBlock& block);
  // Derives the sums of blocks whose codes and scale are set.
  void (*complete)(InputBlock* blocks, size_t count);
  // Of 32 values.
  float (*sum_of_squares)(const float* values);

  // The results replace the gates. Here and in the next three, `count` is a multiple of 32.
  void (*apply_gate)(Gating gating, float* gates, const float* values, size_t count);
  // x = cap * tanh(x / cap)
  void (*soft_cap)(float* values, size_t count, float cap);
  // x = x * Phi(x), which is GELU in the form with erf.
  void (*gelu)(float* values, size_t count);
  // x = (x - mean) / sqrt(variance + epsilon) * weight + bias
  void (*layer_norm)(float* values, size_t count, const float* weights, const float* biases, float epsilon);
  // See softmax_terms in portable_math.h.
  void (*softmax_terms)(const float* values, size_t count, float maximum, float scale, float* out);
  // At most max_attention_queries, which share one pass over the cache.
  void (*attend)(const KvHead& cache, const AttentionQuery* queries, size_t count);
  // For 32 channels: out[token][32] = the sum of weights[tap][32] * inputs[token + tap][32].
  void (*convolve)(const float* weights, size_t taps, const float* inputs, size_t tokens, float* out);
  // For 32 columns of the state, [key_size][32], and at least one token. Outputs replace values[token][32].
  void (*delta_rule)(float* state, size_t key_size, const DeltaToken* tokens, size_t count, float* values);

  // Loads from every cache line, in `streams` equal parts side by side. The result means nothing.
  uint32_t (*read_memory)(const std::byte* memory, size_t bytes, size_t streams);
};

// Only those of the architecture being built are defined. See dispatch.h.
extern const KernelSet scalar_kernels;
extern const KernelSet avx2_kernels;
extern const KernelSet avx_vnni_kernels;
extern const KernelSet avx512_kernels;
extern const KernelSet avx512_vnni_kernels;
extern const KernelSet neon_kernels;
extern const KernelSet neon_dot_kernels;
// All that neon-i8mm has of its own.
extern const KernelSet::MultiplyQuantized neon_i8mm_multiply;

}  // namespace bramble
