#include "engine/spec/hyperparameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string_view>

namespace bramble {
namespace {

void require_range(std::string_view name, size_t value, size_t most, size_t multiple = 1) {
  if (value == 0 || value > most) {
    throw std::invalid_argument(fmt::format("the {} is {}; it must be from 1 to {}", name, value, most));
  }
  if (value % multiple != 0) {
    throw std::invalid_argument(
        fmt::format("the {} is {}; it must be a multiple of {}", name, value, multiple));
  }
}

}  // namespace

// The upper limits are far above any published model; they keep products of dimensions from overflowing.
void validate(const Hyperparameters& hyper) {
  require_range("width", hyper.width, 1 << 16, 32);
  require_range("feed-forward width", hyper.ffn_width, 1 << 18, 32);
  require_range("number of layers", hyper.layers, 512);
  require_range("number of KV heads", hyper.kv_heads, 512);
  require_range("number of heads", hyper.heads, 512, hyper.kv_heads);
  require_range("head size", hyper.head_size, 256, 2);
  require_range("vocabulary size", hyper.vocab_size, 1 << 22);
  require_range("context length", hyper.trained_context, size_t{1} << 31);
  if (hyper.experts > 0) {
    require_range("number of experts", hyper.experts, 1024);
    require_range("number of experts used", hyper.experts_used, std::min<size_t>(hyper.experts, 64));
  }
  if (!(hyper.norm_epsilon > 0 && hyper.norm_epsilon < 1)) {
    throw std::invalid_argument(
        fmt::format("the norm epsilon is {}; it must be between 0 and 1", hyper.norm_epsilon));
  }
  const auto usable = [](float frequency) { return frequency >= 0 && frequency <= 16; };
  if (hyper.rope_frequencies.size() != hyper.head_size / 2 ||
      !std::ranges::all_of(hyper.rope_frequencies, usable) || !std::isfinite(hyper.rope_magnitude)) {
    throw std::invalid_argument("the RoPE base or scaling gives unusable frequencies");
  }
}

std::vector<TensorId> tensor_ids(const Hyperparameters& hyper) {
  std::vector<TensorId> ids{{Role::embedding}};
  for (uint32_t layer = 0; layer < hyper.layers; ++layer) {
    const auto add = [&](std::initializer_list<Role> roles, uint32_t expert = 0) {
      for (const Role role : roles) ids.push_back({role, layer, expert});
    };
    add({Role::attention_norm, Role::query, Role::key, Role::value});
    if (hyper.qkv_bias) add({Role::query_bias, Role::key_bias, Role::value_bias});
    if (hyper.qk_norm) add({Role::query_norm, Role::key_norm});
    add({Role::attention_output, Role::ffn_norm});
    if (hyper.experts > 0) add({Role::router});
    for (uint32_t expert = 0; expert < std::max<size_t>(hyper.experts, 1); ++expert) {
      add({Role::gate, Role::up, Role::down}, expert);
    }
  }
  ids.push_back({Role::output_norm});
  ids.push_back({Role::output});
  return ids;
}

Shape shape_of(const Hyperparameters& hyper, Role role) {
  const size_t query_width = hyper.heads * hyper.head_size;
  const size_t kv_width = hyper.kv_heads * hyper.head_size;
  switch (role) {
    case Role::embedding:
    case Role::output:
      return {hyper.vocab_size, hyper.width};
    case Role::attention_norm:
    case Role::ffn_norm:
    case Role::output_norm:
      return {1, hyper.width};
    case Role::query:
      return {query_width, hyper.width};
    case Role::key:
    case Role::value:
      return {kv_width, hyper.width};
    case Role::query_bias:
      return {1, query_width};
    case Role::key_bias:
    case Role::value_bias:
      return {1, kv_width};
    case Role::query_norm:
    case Role::key_norm:
      return {1, hyper.head_size};
    case Role::attention_output:
      return {hyper.width, query_width};
    case Role::router:
      return {hyper.experts, hyper.width};
    case Role::gate:
    case Role::up:
      return {hyper.ffn_width, hyper.width};
    case Role::down:
      return {hyper.width, hyper.ffn_width};
  }
  return {};
}

bool is_vector(Role role) {
  constexpr Role vectors[] = {Role::attention_norm, Role::ffn_norm,   Role::output_norm, Role::query_bias,
                              Role::key_bias,       Role::value_bias, Role::query_norm,  Role::key_norm};
  return std::ranges::find(vectors, role) != std::end(vectors);
}

}  // namespace bramble
