// Reads a tensor of a safetensors file in the form that GGUF has it.
#pragma once

#include "engine/formats/named_tensors.h"
#include "engine/spec/tensor_conversion.h"

namespace bramble {

// Sets the way in which `tensor` is read. It starts at `first_row` of the converted form of `source`.
void convert_on_read(Tensor& tensor, const NamedTensor& source, size_t first_row, bool is_vector,
                     const TensorConversion& conversion);

}  // namespace bramble
