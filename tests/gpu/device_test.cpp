#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>

#include "engine/gpu/probe.h"
#include "engine/gpu/self_check.h"
#include "tests/gpu/flush_subnormals.h"

using namespace bramble;

namespace {

// Mesa's lavapipe, which has no fused multiply-add.
gpu::Device software_device() {
  const FlushSubnormals like_a_card;
  for (const gpu::DeviceFacts& facts : gpu::list_devices()) {
    if (facts.kind == gpu::DeviceKind::software) return gpu::Device(facts.index);
  }
  throw std::runtime_error("these tests need Debian's mesa-vulkan-drivers");
}

}  // namespace

TEST_CASE("the exact forms give the CPU's results for any operands") {
  gpu::Device device = software_device();
  device.arithmetic() = {};
  for (uint32_t seed = 1; seed <= 20; ++seed) CHECK(gpu::wrong_operation(device, seed) == "");
}

TEST_CASE("the probe finds what lavapipe lacks, and without that it is refused by name") {
  gpu::Device device = software_device();
  gpu::probe_arithmetic(device);
  CHECK(gpu::wrong_operation(device) == "");
  const gpu::Arithmetic found = device.arithmetic();
  CHECK((!found.keeps_subnormals && found.keeps_half_subnormals));
  device.arithmetic().keeps_subnormals = true;
  CHECK(gpu::wrong_operation(device) == "multiplications");
  CHECK_THROWS_WITH(gpu::check_against_scalar(device), doctest::Contains("llvmpipe"));
}

TEST_CASE("a device that refuses memory offers less from then on") {
  gpu::Device device = software_device();
  const uint64_t before = device.usable_memory();
  CHECK_THROWS_WITH(gpu::Buffer(device, size_t{1} << 40), doctest::Contains("refused 1099511 MB"));
  CHECK(!device.is_lost());
  CHECK(device.usable_memory() == before / 4 * 3);
}

TEST_CASE("a discrete card is told from integrated graphics without a driver") {
  const auto root = std::filesystem::temp_directory_path() / ("bramble-pci-" + std::to_string(getpid()));
  const auto sees = [&](const char* address, const char* kind, const char* vendor,
                        const char* memory_maker = "") {
    const auto folder = root / "sys/bus/pci/devices" / address;
    std::filesystem::create_directories(folder);
    std::ofstream(folder / "class") << kind << '\n';
    std::ofstream(folder / "vendor") << vendor << '\n';
    if (*memory_maker != '\0') std::ofstream(folder / "mem_info_vram_vendor") << memory_maker << '\n';
    const bool result = gpu::has_discrete_card(root);
    std::filesystem::remove_all(root);
    return result;
  };
  CHECK(!gpu::has_discrete_card(root));
  CHECK(sees("0000:01:00.0", "0x030000", "0x10de"));
  CHECK(sees("0000:03:00.0", "0x030000", "0x1002", "samsung"));
  CHECK(sees("0000:03:00.0", "0x030000", "0x8086"));
  CHECK(!sees("0000:01:00.1", "0x040300", "0x10de"));  // the card's sound
  CHECK(!sees("0000:05:00.0", "0x030000", "0x1002"));
  CHECK(!sees("0000:00:02.0", "0x030000", "0x8086"));
  CHECK(!sees("0000:02:00.0", "0x030000", "0x1a03"));  // a server's console
}
