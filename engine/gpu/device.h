// One GPU: its memory, and a list of commands that runs in order. It knows no model.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "engine/gpu/devices.h"
#include "engine/gpu/shaders.h"
#include "net/pulse.h"

namespace bramble::gpu {

// In the device's memory. 0 stands for none.
using Address = uint64_t;

// A number as shaders take it.
struct Count {
  constexpr Count(size_t number = 0) : value(static_cast<uint32_t>(number)) {}

  uint32_t value;
};

// What the device's own operations get right. The shaders make up for the rest.
struct Arithmetic {
  bool fuses = false;
  bool keeps_subnormals = false;
  bool keeps_half_subnormals = false;
};

// A shader with its own constants, which are numbered from 3, after those of Arithmetic.
struct Program {
  const Shader& shader;
  std::array<uint32_t, 15> constants{};
};

struct Groups {
  Count x, y = 1, z = 1;
};

class Device;

// Memory on a device, which must outlive it.
class Buffer {
 public:
  // Throws DeviceError. If memory is refused, the device is not lost, and a smaller plan may fit.
  Buffer(Device& device, size_t bytes);
  Buffer(Buffer&& other) noexcept;
  ~Buffer();

  Address address() const { return address_; }

 private:
  Device& device_;
  Address address_;
};

// For one thread at a time, unless a function says otherwise. Any of them may throw DeviceError, and the
// device is then lost for good.
class Device {
 public:
  explicit Device(size_t index);
  ~Device();

  // It beats while the device works, and must outlive that work.
  void report_to(net::Pulse* pulse);

  // Any thread may ask these three.
  const DeviceFacts& facts() const;
  bool is_lost() const;
  // What this process may use in all, given what others do. It is rounded, so that plans stay the same.
  uint64_t usable_memory() const;

  // Lowers that, unless `bytes` is 0. So does each refusal of memory.
  void limit_memory(uint64_t bytes);

  // At first, it is all that the driver does not rule out.
  Arithmetic& arithmetic();

  // These four add a command, which waits for those before it.
  template <class Arguments>
  void run(const Program& program, const Arguments& arguments, Groups groups) {
    dispatch(program, std::as_bytes(std::span(&arguments, 1)), groups);
  }
  void fill(Address target, size_t bytes, uint32_t word);
  // It takes the bytes at once.
  void upload(Address target, std::span<const std::byte> bytes);
  // The bytes arrive by the end of the next finish.
  void download(Address source, std::span<std::byte> bytes);

  // The commands that `add` adds do not wait for each other.
  void side_by_side(const std::function<void()>& add);

  // Tells it how much the latest commands do, in multiply-adds or what takes as long. Some drivers reset a
  // device that spends two seconds on a submission, so it finishes once they come to about half a second.
  void count_work(double work);

  // Submits the commands, if there are any, and waits for them.
  void finish();

 private:
  friend Buffer;
  struct Impl;

  void dispatch(const Program& program, std::span<const std::byte> arguments, Groups groups);

  std::unique_ptr<Impl> impl_;
};

// Hands out aligned parts of a buffer. From address 0, it finds the size that the buffer needs.
struct Carver {
  static size_t aligned(size_t bytes) { return (bytes + 255) / 256 * 256; }
  Address take(size_t bytes) { return std::exchange(next, next + aligned(bytes)); }

  Address next = 0;
};

}  // namespace bramble::gpu
