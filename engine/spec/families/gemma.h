// What Gemma 3 and Gemma 4 have in common.
#pragma once

#include "engine/spec/family.h"

namespace bramble {

// Post-norms, a scaled embedding and MLPs with GELU. Its layers have full attention with ropes[0], or a
// window with ropes[1].
ModelSpec usual_gemma(const ModelKeys& keys);
void convert_usual_gemma(const CheckedJson& config, ModelKeys& keys);

}  // namespace bramble
