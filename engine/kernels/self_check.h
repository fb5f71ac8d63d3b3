#pragma once

#include "engine/kernels/kernel_set.h"

namespace bramble {

// Runs every kernel of `set` on a small fixed input and compares the bits with the scalar set's.
// It catches a miscompiled build or a faulty emulator before they reach a cluster.
bool matches_scalar(const KernelSet& set);

}  // namespace bramble
