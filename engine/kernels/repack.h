// From a file's rows to the kernels' strips (see layout.h).
#pragma once

#include <cstddef>

#include "engine/kernels/weight_type.h"

namespace bramble {

size_t strip_bytes(WeightType type, size_t columns);

// Fills as many strips as `rows` needs. In a last, partial strip the spare rows are left as they were.
void repack(WeightType type, const std::byte* file_rows, size_t rows, size_t columns, std::byte* strips);

}  // namespace bramble
