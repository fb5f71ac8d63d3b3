#pragma once

#include "engine/kernels/generic/attention.h"
#include "engine/kernels/generic/elementwise.h"
#include "engine/kernels/generic/float_product.h"
#include "engine/kernels/generic/gates.h"
#include "engine/kernels/generic/quantized_product.h"
#include "engine/kernels/generic/read_memory.h"
#include "engine/kernels/generic/recurrent.h"

namespace bramble {
namespace {

template <class Isa>
consteval KernelSet make_set(const char* name) {
  return {.name = name,
          .multiply_quantized = multiply_quantized<Isa>,
          .multiply_floats = multiply_floats<Isa>,
          .quantize = quantize<Isa>,
          .complete = complete<Isa>,
          .sum_of_squares = sum_of_squares<Isa>,
          .apply_gate = apply_gate<Isa>,
          .soft_cap = soft_cap<Isa>,
          .gelu = gelu<Isa>,
          .layer_norm = layer_norm<Isa>,
          .softmax_terms = softmax_terms<Isa>,
          .attend = attend<Isa>,
          .convolve = convolve<Isa>,
          .delta_rule = delta_rule<Isa>,
          .read_memory = read_memory<Isa>};
}

}  // namespace
}  // namespace bramble
