// kernels_convert dequantize|quantize TYPE_ID IN_FILE OUT_FILE converts between a type's blocks and f32.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "engine/kernels/convert.h"

using namespace bramble;

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool to_floats = arguments.at(0) == "dequantize";
  const WeightTypeInfo& info = type_info(weight_type_from_id(std::stoul(arguments.at(1))).value());
  const size_t size = std::filesystem::file_size(arguments.at(2));
  std::vector<float> values(to_floats ? size / info.block_bytes * info.block_weights : size / sizeof(float));
  std::vector<std::byte> blocks(file_bytes(info.type, values.size()));
  const std::span<std::byte> in = to_floats ? blocks : std::as_writable_bytes(std::span(values));
  const std::span<std::byte> out = to_floats ? std::as_writable_bytes(std::span(values)) : blocks;

  std::ifstream(arguments.at(2), std::ios::binary).read(reinterpret_cast<char*>(in.data()), std::ssize(in));
  to_floats ? dequantize(info.type, blocks.data(), values) : quantize(info.type, values, blocks.data());
  std::ofstream(arguments.at(3), std::ios::binary)
      .write(reinterpret_cast<const char*>(out.data()), std::ssize(out));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
