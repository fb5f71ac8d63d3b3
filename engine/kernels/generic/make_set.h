#pragma once

#include "engine/kernels/generic/attention.h"
#include "engine/kernels/generic/elementwise.h"
#include "engine/kernels/generic/float_product.h"
#include "engine/kernels/generic/quantized_product.h"
#include "engine/kernels/generic/read_memory.h"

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
          .swiglu = swiglu<Isa>,
          .softmax_terms = softmax_terms<Isa>,
          .attend = attend<Isa>,
          .read_memory = read_memory<Isa>};
}

}  // namespace
}  // namespace bramble
