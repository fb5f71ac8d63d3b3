#include "engine/kernels/sets/neon_dot.h"

namespace bramble {

constinit const KernelSet neon_dot_kernels = make_set<NeonDot>("neon-dot");

}  // namespace bramble
