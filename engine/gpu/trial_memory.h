// Memory on a device for a check, with what is copied in and out of it.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "engine/gpu/device.h"

namespace bramble::gpu {

class TrialMemory : public Carver {
 public:
  TrialMemory(Device& device, size_t bytes) : device_(device), buffer_(device, bytes) {
    next = buffer_.address();
  }

  template <class Values>
  Address put(const Values& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    const Address address = take(bytes.size());
    device_.upload(address, bytes);
    return address;
  }

  // Once all commands have run.
  template <class T = float>
  std::vector<T> get(Address address, size_t count) {
    std::vector<T> values(count);
    device_.download(address, std::as_writable_bytes(std::span(values)));
    device_.finish();
    return values;
  }

 private:
  Device& device_;
  Buffer buffer_;
};

// CPUs too differ in which NaN they give.
inline bool have_same_bits(float one, float other) {
  return std::bit_cast<uint32_t>(one) == std::bit_cast<uint32_t>(other) ||
         (std::isnan(one) && std::isnan(other));
}

}  // namespace bramble::gpu
