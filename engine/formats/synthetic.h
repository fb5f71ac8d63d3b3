// Models with a real one's dimensions and made-up weights, for measuring speed without a download.
#pragma once

#include <cstddef>
#include <string_view>

#include "engine/formats/model_description.h"

namespace bramble {

// `type` is F16, Q8_0 or Q4_0. There is no vocabulary. An unknown shape throws ModelError, listing them all.
ModelDescription synthetic_model(std::string_view shape, WeightType type);
ModelDescription synthetic_model(ModelKeys keys, WeightType type);

// What Tensor::read_rows yields for a tensor without a file.
void synthetic_rows(const Tensor& tensor, size_t first, size_t count, std::byte* out);

}  // namespace bramble
