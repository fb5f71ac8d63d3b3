// The sizes of well-known models, for planning and benchmarks without their files.
#pragma once

#include <string_view>

#include "engine/spec/model_keys.h"

namespace bramble {

// Throws ModelError, with the names that there are.
ModelKeys keys_of_shape(std::string_view name);

}  // namespace bramble
