// The feed-forward blocks of blocks/ on a GPU. They keep nothing between steps.
#pragma once

#include "engine/model/gpu/gpu_parts.h"

namespace bramble {

// Of the layer in `parts`. Leaves the output in scratch.output.
void run_feed_forward(const GpuParts& parts, GpuRows residual);

}  // namespace bramble
