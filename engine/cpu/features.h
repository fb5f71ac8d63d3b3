// Instruction sets that both the CPU and the operating system support.
#pragma once

namespace bramble {

struct CpuFeatures {
  bool avx2 = false;  // with FMA and F16C
  bool avx_vnni = false;
  bool avx512 = false;  // F, BW, DQ and VL
  bool avx512_vnni = false;
  bool neon = false;
  bool neon_dot = false;
  bool neon_i8mm = false;
};

CpuFeatures detect_cpu_features();

}  // namespace bramble
