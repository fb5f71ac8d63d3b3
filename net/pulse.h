// Signs that a rank gets somewhere, by which other threads tell a slow one from a stuck one.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace bramble::net {

// A rank that shows no sign for this long is stuck. No single piece of work may take as long.
constexpr std::chrono::seconds stall_limit{10};

// Thread-safe.
class Pulse {
 public:
  // Covers a wait that cannot stir, and that something else is sure to end.
  class Wait {
   public:
    explicit Wait(Pulse& pulse) : pulse_(pulse) { ++pulse_.waits_; }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { --pulse_.waits_; }

   private:
    Pulse& pulse_;
  };

  // A piece of work is done, or bytes have moved.
  void beat() { progress_.mark(); }
  // The rank has nothing to do but wait, and has just looked again.
  void stir() { stirs_.mark(); }

  // Both numbers have risen if that has happened since anybody last asked.
  uint64_t progress() { return progress_.count(); }
  uint64_t signs_of_life() {
    if (waits_ > 0) stir();
    return progress() + stirs_.count();
  }

 private:
  class Sign {
   public:
    // Nearly always a mere read, so threads do not fight over the cache line.
    void mark() {
      if (!is_marked_.load(std::memory_order_relaxed)) is_marked_.store(true, std::memory_order_relaxed);
    }
    uint64_t count() { return count_ += is_marked_.exchange(false) ? 1 : 0; }

   private:
    std::atomic<bool> is_marked_ = false;
    std::atomic<uint64_t> count_ = 0;
  };

  Sign progress_;
  Sign stirs_;
  std::atomic<uint32_t> waits_ = 0;
};

}  // namespace bramble::net
