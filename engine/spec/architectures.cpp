#include "engine/spec/architectures.h"

#include <fmt/ranges.h>

#include <array>
#include <vector>

#include "engine/io/parsing.h"

namespace bramble {
namespace {

constexpr auto architectures = std::to_array<Architecture>({
    // name, model type, RoPE pairs, bias, QK norm, experts
    {"llama", "llama", RopePairs::adjacent, false, false, false},
    {"llama", "mistral", RopePairs::adjacent, false, false, false},
    {"qwen2", "qwen2", RopePairs::halves, true, false, false},
    {"qwen3", "qwen3", RopePairs::halves, false, true, false},
    {"qwen3moe", "qwen3_moe", RopePairs::halves, false, true, true},
});

const Architecture& find_by(std::string_view Architecture::* field, std::string_view wanted) {
  std::vector<std::string_view> supported;
  for (const Architecture& architecture : architectures) {
    if (architecture.*field == wanted) return architecture;
    if (supported.empty() || supported.back() != architecture.*field) {
      supported.push_back(architecture.*field);
    }
  }
  refuse("the architecture {} is not supported; supported: {}", quote(wanted), fmt::join(supported, ", "));
}

}  // namespace

const Architecture& architecture_named(std::string_view name) {
  return find_by(&Architecture::name, name);
}

const Architecture& architecture_of_model_type(std::string_view model_type) {
  return find_by(&Architecture::model_type, model_type);
}

}  // namespace bramble
