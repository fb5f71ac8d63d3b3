#include "engine/formats/synthetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "engine/io/parsing.h"
#include "engine/kernels/convert.h"

namespace bramble {
namespace {

struct KnownShape {
  std::string_view name;
  std::string_view architecture;
  size_t width, ffn_width, layers, heads, kv_heads, head_size, vocab_size;
  size_t experts = 0;
  size_t experts_used = 0;
};

constexpr auto shapes = std::to_array<KnownShape>({
    {"smollm-135m", "llama", 576, 1536, 30, 9, 3, 64, 49152},
    {"llama-1b", "llama", 2048, 8192, 16, 32, 8, 64, 128256},
    {"llama-3b", "llama", 3072, 8192, 28, 24, 8, 128, 128256},
    {"llama-8b", "llama", 4096, 14336, 32, 32, 8, 128, 128256},
    {"llama-70b", "llama", 8192, 28672, 80, 64, 8, 128, 128256},
    {"qwen2-1.5b", "qwen2", 1536, 8960, 28, 12, 2, 128, 151936},
    {"qwen2-32b", "qwen2", 5120, 27648, 64, 40, 8, 128, 152064},
    {"qwen3-0.6b", "qwen3", 1024, 3072, 28, 16, 8, 128, 151936},
    {"qwen3-30b-a3b", "qwen3moe", 2048, 768, 48, 32, 4, 128, 151936, 128, 8},
});

// Every tensor repeats one run of random weights. Its number of blocks is prime, so that rows differ.
constexpr size_t pattern_weights = 8191 * 32;

const std::vector<std::byte>& pattern(WeightType type) {
  static const auto patterns = [] {
    std::minstd_rand random;
    std::vector<float> values(pattern_weights);
    for (float& value : values) value = static_cast<float>(random() % 2001) / 25000 - 0.04F;
    std::map<WeightType, std::vector<std::byte>> all;
    for (const WeightType each : {WeightType::f32, WeightType::f16, WeightType::q8_0, WeightType::q4_0}) {
      all[each].resize(file_bytes(each, values.size()));
      quantize(each, values, all[each].data());
    }
    return all;
  }();
  return patterns.at(type);
}

const KnownShape& find_shape(std::string_view name) {
  const auto found = std::ranges::find(shapes, name, &KnownShape::name);
  if (found != shapes.end()) return *found;
  throw ModelError(fmt::format("there is no shape {}; choose from {}", quote(name),
                               list_names(shapes, &KnownShape::name)));
}

}  // namespace

ModelDescription synthetic_model(std::string_view shape, WeightType type) {
  const KnownShape& known = find_shape(shape);
  ModelDescription model{.name = fmt::format("{} {}", shape, type_info(type).name),
                         .architecture = std::string(known.architecture)};
  model.hyper = {.width = known.width,
                 .ffn_width = known.ffn_width,
                 .layers = known.layers,
                 .heads = known.heads,
                 .kv_heads = known.kv_heads,
                 .head_size = known.head_size,
                 .vocab_size = known.vocab_size,
                 .trained_context = 131072,
                 .experts = known.experts,
                 .experts_used = known.experts_used,
                 .qkv_bias = known.architecture == "qwen2",
                 .qk_norm = known.architecture.starts_with("qwen3")};
  apply_rope(model.rope, model.hyper);
  for (const TensorId id : tensor_ids(model.hyper)) {
    const WeightType own_type = is_vector(id.role) || id.role == Role::router ? WeightType::f32 : type;
    // The offset keeps tensors of one shape from being equal.
    model.tensors[id] = {own_type, own_type, shape_of(model.hyper, id.role), nullptr,
                         model.tensors.size() * 97 * 32};
  }
  return model;
}

void synthetic_rows(const Tensor& tensor, size_t first, size_t count, std::byte* out) {
  const std::vector<std::byte>& source = pattern(tensor.type);
  size_t from = file_bytes(tensor.type, (tensor.offset + first * tensor.shape.columns) % pattern_weights);
  for (size_t left = file_bytes(tensor.type, count * tensor.shape.columns); left > 0; from = 0) {
    const size_t bytes = std::min(left, source.size() - from);
    out = std::copy_n(&source[from], bytes, out);
    left -= bytes;
  }
}

}  // namespace bramble
