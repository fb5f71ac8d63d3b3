#include "engine/gpu/device.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "engine/gpu/logical_device.h"

namespace bramble::gpu {
namespace {

constexpr size_t staging_bytes = 32 << 20;
// Most drivers reset a device far sooner, and report it as lost.
constexpr std::chrono::seconds longest_submission{60};
constexpr std::chrono::nanoseconds wait_between_beats = std::chrono::milliseconds(100);
constexpr double usual_submission_seconds = 0.5;
// Until the device's speed is known: that much on a slow integrated GPU. The least keeps a stall from
// counting.
constexpr double first_work_limit = 1e11;
constexpr double least_work_limit = 1e9;
// For the driver, and for a desktop that opens another window.
constexpr uint64_t memory_left_free = 512 << 20;
constexpr uint64_t memory_unit = 256 << 20;

constexpr VkPipelineStageFlags working =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags any_access = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;

}  // namespace

struct Device::Impl : LogicalDevice {
  explicit Impl(size_t index)
      : LogicalDevice(index),
        arithmetic{true, controls.keeps_subnormals, true},
        staging(allocate(staging_bytes, Memory::shared_with_host)) {
    void* mapped = nullptr;
    if (staging.bytes == 0) check(VK_ERROR_OUT_OF_HOST_MEMORY, "start");
    check(vk.vkMapMemory(device, staging.memory, 0, VK_WHOLE_SIZE, 0, &mapped), "start");
    staged = static_cast<std::byte*>(mapped);
  }
  ~Impl() { release(staging); }

  void beat() const {
    if (pulse != nullptr) pulse->beat();
  }
  void add_barrier(VkPipelineStageFlags before);
  void begin_command();
  std::pair<VkBuffer, size_t> place_of(Address address) const;
  template <class Copy>
  void through_staging(size_t bytes, const Copy& copy);
  void wait();
  void finish();

  std::atomic<uint64_t> memory_limit = UINT64_MAX;
  net::Pulse* pulse = nullptr;
  Arithmetic arithmetic;
  std::map<Address, Allocation> buffers;
  const Allocation staging;
  std::byte* staged = nullptr;

  double work_limit = first_work_limit;

  // Of the commands since the last submission.
  bool is_recording = false;
  double work = 0;
  size_t staging_used = 0;
  std::vector<std::pair<const std::byte*, std::span<std::byte>>> downloads;
  size_t open_groups = 0;  // calls of side_by_side
  bool has_group_waited = false;
};

void Device::Impl::add_barrier(VkPipelineStageFlags before) {
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                            any_access};
  vk.vkCmdPipelineBarrier(commands, working, before, 0, 1, &all, 0, nullptr, 0, nullptr);
}

void Device::Impl::begin_command() {
  if (is_lost) check(VK_ERROR_DEVICE_LOST, "compute");
  if (!is_recording) {
    const VkCommandBufferBeginInfo once{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(vk.vkBeginCommandBuffer(commands, &once), "compute");
    is_recording = true;
    has_group_waited = false;
  }
  if (!has_group_waited) add_barrier(working);
  has_group_waited = open_groups > 0;
}

std::pair<VkBuffer, size_t> Device::Impl::place_of(Address address) const {
  const auto& [start, allocation] = *std::prev(buffers.upper_bound(address));
  return {allocation.buffer, address - start};
}

// Calls copy(bytes done, bytes now) for parts that fit at `staging_used`.
template <class Copy>
void Device::Impl::through_staging(size_t bytes, const Copy& copy) {
  for (size_t done = 0; done < bytes;) {
    if (staging_used == staging_bytes) finish();
    const size_t part = std::min(bytes - done, staging_bytes - staging_used);
    begin_command();
    copy(done, part);
    staging_used += (part + 63) / 64 * 64;
    done += part;
  }
}

void Device::Impl::wait() {
  const auto deadline = std::chrono::steady_clock::now() + longest_submission;
  VkResult result = VK_TIMEOUT;
  while (result == VK_TIMEOUT && std::chrono::steady_clock::now() < deadline) {
    result = vk.vkWaitForFences(device, 1, &fence, VK_TRUE, wait_between_beats.count());
    beat();
  }
  is_hung = result == VK_TIMEOUT;
  check(result, "compute");
}

void Device::Impl::finish() {
  if (is_lost) check(VK_ERROR_DEVICE_LOST, "compute");
  if (!std::exchange(is_recording, false)) return;
  add_barrier(VK_PIPELINE_STAGE_HOST_BIT);
  check(vk.vkEndCommandBuffer(commands), "compute");
  const VkSubmitInfo submission{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  check(vk.vkQueueSubmit(queue, 1, &submission, fence), "compute");
  const auto start = std::chrono::steady_clock::now();
  wait();
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (work >= work_limit || seconds > usual_submission_seconds) {
    work_limit = std::max(least_work_limit, work * std::min(usual_submission_seconds / seconds, 4.0));
  }
  work = 0;
  check(vk.vkResetFences(device, 1, &fence), "compute");
  for (const auto& [source, target] : downloads) std::memcpy(target.data(), source, target.size());
  downloads.clear();
  staging_used = 0;
}

Device::Device(size_t index) : impl_(std::make_unique<Impl>(index)) {}

Device::~Device() = default;

void Device::report_to(net::Pulse* pulse) {
  impl_->pulse = pulse;
}

const DeviceFacts& Device::facts() const {
  return impl_->facts;
}

bool Device::is_lost() const {
  return impl_->is_lost;
}

uint64_t Device::usable_memory() const {
  const uint64_t budget = std::max(impl_->memory_budget(), memory_left_free);
  const uint64_t usable = (budget - memory_left_free) / memory_unit * memory_unit;
  return std::min(usable, impl_->memory_limit.load());
}

void Device::limit_memory(uint64_t bytes) {
  if (bytes > 0) impl_->memory_limit = std::min(bytes, impl_->memory_limit.load());
}

Arithmetic& Device::arithmetic() {
  return impl_->arithmetic;
}

void Device::dispatch(const Program& program, std::span<const std::byte> arguments, Groups groups) {
  Impl& self = *impl_;
  self.begin_command();
  self.vk.vkCmdBindPipeline(self.commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                            self.pipeline(program, self.arithmetic));
  self.vk.vkCmdPushConstants(self.commands, self.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             static_cast<uint32_t>(arguments.size()), arguments.data());
  self.vk.vkCmdDispatch(self.commands, groups.x.value, groups.y.value, groups.z.value);
  self.beat();  // compiling takes time
}

void Device::fill(Address target, size_t bytes, uint32_t word) {
  impl_->begin_command();
  const auto [buffer, offset] = impl_->place_of(target);
  impl_->vk.vkCmdFillBuffer(impl_->commands, buffer, offset, bytes, word);
}

void Device::upload(Address target, std::span<const std::byte> bytes) {
  Impl& self = *impl_;
  self.through_staging(bytes.size(), [&](size_t done, size_t part) {
    const auto [buffer, offset] = self.place_of(target + done);
    const VkBufferCopy region{self.staging_used, offset, part};
    std::memcpy(self.staged + self.staging_used, &bytes[done], part);
    self.vk.vkCmdCopyBuffer(self.commands, self.staging.buffer, buffer, 1, &region);
  });
}

void Device::download(Address source, std::span<std::byte> bytes) {
  Impl& self = *impl_;
  self.through_staging(bytes.size(), [&](size_t done, size_t part) {
    const auto [buffer, offset] = self.place_of(source + done);
    const VkBufferCopy region{offset, self.staging_used, part};
    self.downloads.emplace_back(self.staged + self.staging_used, bytes.subspan(done, part));
    self.vk.vkCmdCopyBuffer(self.commands, buffer, self.staging.buffer, 1, &region);
  });
}

void Device::side_by_side(const std::function<void()>& add) {
  // Also after an exception, since a group that stayed open would leave later commands in no order.
  const auto close = [](Impl* self) {
    if (--self->open_groups == 0) self->has_group_waited = false;
  };
  ++impl_->open_groups;
  const std::unique_ptr<Impl, decltype(close)> group(impl_.get());
  add();
}

void Device::count_work(double work) {
  impl_->work += work;
  if (impl_->work >= impl_->work_limit) finish();
}

void Device::finish() {
  impl_->finish();
}

Buffer::Buffer(Device& device, size_t bytes) : device_(device) {
  Device::Impl& owner = *device.impl_;
  if (owner.is_lost) owner.check(VK_ERROR_DEVICE_LOST, "reserve memory");
  const Allocation allocation = owner.allocate(bytes, LogicalDevice::Memory::on_device);
  if (allocation.bytes == 0) {
    uint64_t wanted = bytes;
    for (const auto& [address, held] : owner.buffers) wanted += held.bytes;
    device.limit_memory(std::min(wanted, device.usable_memory()) / 4 * 3);
    if (owner.memory_limit < memory_unit) owner.check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "reserve memory");
    throw DeviceError(fmt::format("{} refused {} MB of memory", device.facts().title(), bytes / 1'000'000));
  }
  const VkBufferDeviceAddressInfo buffer{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                         allocation.buffer};
  address_ = owner.vk.vkGetBufferDeviceAddress(owner.device, &buffer);
  owner.buffers[address_] = allocation;
}

Buffer::Buffer(Buffer&& other) noexcept
    : device_(other.device_), address_(std::exchange(other.address_, 0)) {}

Buffer::~Buffer() {
  if (address_ == 0) return;
  Device::Impl& owner = *device_.impl_;
  // Commands that an error has left behind may refer to it, and their downloads to memory that is gone.
  owner.downloads.clear();
  try {
    owner.finish();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next use reports it
  }
  owner.release(owner.buffers.extract(address_).mapped());
}

}  // namespace bramble::gpu
