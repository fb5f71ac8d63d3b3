#include "engine/gpu/strict_spirv.h"

#include <utility>

namespace bramble::gpu {
namespace {

// Numbers from the SPIR-V specification.
constexpr size_t header_words = 5;
constexpr uint32_t op_extended = 12, op_entry_point = 15, op_execution_mode = 16, op_capability = 17;
constexpr uint32_t op_decorate = 71, op_add = 129, op_subtract = 131, op_multiply = 133;
constexpr uint32_t op_vector_times_scalar = 142, extended_fma = 50, no_contraction = 42;

struct FloatControl {
  bool FloatControls::* is_offered;
  uint32_t capability;
  uint32_t execution_mode;
};

constexpr FloatControl float_controls[] = {{&FloatControls::keeps_subnormals, 4464, 4459},
                                           {&FloatControls::keeps_special_values, 4466, 4461},
                                           {&FloatControls::rounds_to_even, 4467, 4462}};

// Calls visit(opcode, all its words).
template <class Visit>
void for_each_instruction(Shader shader, const Visit& visit) {
  for (Shader rest = shader.subspan(header_words); !rest.empty(); rest = rest.subspan(rest[0] >> 16)) {
    visit(rest[0] & 0xFFFF, rest.first(rest[0] >> 16));
  }
}

bool is_arithmetic(uint32_t opcode, Shader words) {
  return opcode == op_add || opcode == op_subtract || opcode == op_multiply ||
         opcode == op_vector_times_scalar || (opcode == op_extended && words[4] == extended_fma);
}

}  // namespace

std::vector<uint32_t> make_strict(Shader shader, FloatControls controls) {
  std::vector<uint32_t> result(shader.begin(), shader.begin() + header_words);
  const auto add = [&](uint32_t opcode, std::initializer_list<uint32_t> operands) {
    result.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | opcode);
    result.insert(result.end(), operands);
  };
  for (const FloatControl& control : float_controls) {
    if (controls.*control.is_offered) add(op_capability, {control.capability});
  }
  bool has_decorated = false;
  for_each_instruction(shader, [&](uint32_t opcode, Shader words) {
    if (opcode == op_decorate && !std::exchange(has_decorated, true)) {
      for_each_instruction(shader, [&](uint32_t other, Shader its_words) {
        if (is_arithmetic(other, its_words)) add(op_decorate, {its_words[2], no_contraction});
      });
    }
    result.insert(result.end(), words.begin(), words.end());
    for (const FloatControl& control : float_controls) {
      if (opcode == op_entry_point && controls.*control.is_offered) {
        add(op_execution_mode, {words[2], control.execution_mode, 32});
      }
    }
  });
  return result;
}

}  // namespace bramble::gpu
