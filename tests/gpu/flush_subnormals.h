#pragma once

#include <cstdint>

// While it lives, this thread flushes subnormals to zero, and so will the threads that it starts. Mesa's
// lavapipe then computes as NVIDIA's cards do.
class FlushSubnormals {
 public:
  FlushSubnormals() { set_mode(saved_ | flush_bits); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { set_mode(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr uint32_t flush_bits = 0x8040;
  static uint32_t mode() { return __builtin_ia32_stmxcsr(); }
  static void set_mode(uint32_t bits) { __builtin_ia32_ldmxcsr(bits); }
#else
  static constexpr uint32_t flush_bits = 1 << 24;
  static uint32_t mode() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return static_cast<uint32_t>(bits);
  }
  static void set_mode(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#endif

  uint32_t saved_ = mode();
};
