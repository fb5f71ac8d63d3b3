// Chooses the kernel set for this CPU.
#pragma once

#include <string_view>
#include <vector>

namespace bramble {

struct KernelSet;

// The sets this CPU can run, slowest first.
std::vector<const KernelSet*> supported_kernel_sets();

// The set that BRAMBLE_ISA names, else the fastest, after checking it against the scalar set.
// Throws std::runtime_error, naming the choices, if BRAMBLE_ISA is unknown or this CPU cannot run it.
const KernelSet& default_kernel_set();

std::string_view kernel_set_name(const KernelSet& set);

}  // namespace bramble
