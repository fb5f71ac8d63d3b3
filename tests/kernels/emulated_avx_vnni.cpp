// The avx-vnni set's own source, with SIMDe's code in place of the one instruction that few CPUs have.
#if defined(__x86_64__)

#include <immintrin.h>
#include <simde/x86/avx512/dpbusd.h>

#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define avx_vnni_kernels emulated_avx_vnni_kernels
#include "engine/kernels/sets/avx_vnni.cpp"

#endif
